#pragma once

#include <unordered_map>

#include "ir/sizes.hpp"
#include "support/support.hpp"

namespace croton::codegen {

/// Names run-time sizes as elements of the array `n`, which begins with the function's parameters.
class SizeNames {
 public:
  SizeNames(Support& support, const std::vector<ir::Symbol>& parameters);

  /// Safe to use as an operand.
  std::string operator()(const Size& size);
  /// The length of `n`.
  std::size_t count() const { return count_; }
  /// Statements that fill in every element that follows from the parameters alone.
  const std::string& definitions() const { return definitions_; }
  /// After those statements, nonzero if a product was too large for the sizes to be of use.
  const std::string& overflow() const { return overflow_; }

 private:
  std::string spell(const ir::Term& term, bool is_measured);
  std::string spell(const ir::Atom& atom);
  std::string element_for(const std::string& expression);

  Support& support_;
  std::map<ir::Symbol, std::size_t> symbols_;
  std::unordered_map<std::string, std::size_t> derived_;
  std::string definitions_;
  std::string overflow_ = "0";
  std::size_t count_ = 0;
};

/// A size as one expression on the parameters in `n`, for code that follows a SizeNames' own.
std::string size_expression(const Size& size, const std::vector<ir::Symbol>& parameters);

/// Turns each `n[k]` of `code` into `nk`, and gives each such k once.
std::vector<std::string> name_sizes(std::string& code);
/// `code`, reading each element of `n` once, at its start. A compiler could not tell that no store
/// changes them, and would load them again in every iteration.
std::string with_sizes_in_locals(std::string code);

}  // namespace croton::codegen
