#pragma once

#include <unordered_map>
#include <utility>

#include "ir/sizes.hpp"
#include "support/support.hpp"

namespace croton::codegen {

/// Names run-time sizes as elements of the array `n`, which begins with the function's parameters.
class SizeNames {
 public:
  SizeNames(Support& support, const std::vector<ir::Symbol>& parameters);

  /// While one lives, n[k] is spelled as a variable `nk`, and k is listed. A kernel needs that: its
  /// compiler cannot tell that no store changes `n`, and would load it again in every iteration.
  class AsVariables {
   public:
    AsVariables(SizeNames& names, std::vector<std::size_t>& used) : AsVariables(names, &used) {}
    ~AsVariables() { names_.variables_ = outer_; }
    AsVariables(const AsVariables&) = delete;
    AsVariables& operator=(const AsVariables&) = delete;

   protected:
    AsVariables(SizeNames& names, std::vector<std::size_t>* used)
        : names_(names), outer_(std::exchange(names.variables_, used)) {}

   private:
    SizeNames& names_;
    std::vector<std::size_t>* outer_;
  };

  /// Suspends that, for code that goes outside the kernel.
  struct AsElements : AsVariables {
    explicit AsElements(SizeNames& names) : AsVariables(names, nullptr) {}
  };

  /// A size that is spelled `name`: a variable of the generated code, between 0 and `bound`.
  Size local(std::string name, const Size& bound);
  /// Safe to use as an operand.
  std::string operator()(const Size& size);
  /// Makes the variables that AsVariables has listed available, in the code that is being written.
  std::string declare(const std::vector<std::size_t>& positions);
  /// The length of `n`.
  std::size_t count() const { return count_; }
  /// Statements that fill in every element that follows from the parameters alone.
  const std::string& definitions() const { return definitions_; }
  /// After those statements, nonzero if a product was too large for the sizes to be of use.
  const std::string& overflow() const { return overflow_; }

 private:
  std::string name(std::size_t position);
  std::string sum_of(const Size& size);
  std::string spell(const ir::Term& term, bool is_measured);
  std::string spell(const ir::Atom& atom);
  std::string call_for(const ir::Atom& atom);
  /// The element that holds what `define` gives, which is written in terms of `n`.
  std::string element_for(const std::function<std::string()>& define);

  Support& support_;
  std::map<ir::Symbol, std::size_t> symbols_;
  std::map<ir::Symbol, std::string> locals_;
  std::unordered_map<std::string, std::size_t> derived_;
  std::string definitions_;
  std::string overflow_ = "0";
  std::size_t count_ = 0;
  std::vector<std::size_t>* variables_ = nullptr;
};

/// A size as one expression on the parameters in `n`, for code that follows a SizeNames' own.
std::string size_expression(const Size& size, const std::vector<ir::Symbol>& parameters);

}  // namespace croton::codegen
