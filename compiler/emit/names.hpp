#pragma once

// Turning users' names into identifiers that mean nothing else in C or C++.

#include <set>
#include <string>

namespace croton::emit {

/// Throws unless `name` can name an external function and its header.
void require_entry_name(const std::string& name, bool is_cuda);

/// Hands out distinct identifiers, for the parameters of a function or the members of a struct.
class Identifiers {
 public:
  explicit Identifiers(std::set<std::string> taken) : taken_(std::move(taken)) {}

  /// `wanted` if that is safe and free. Otherwise its letters and digits, after `prefix`.
  std::string claim(const std::string& wanted, const std::string& prefix);

 private:
  std::set<std::string> taken_;
};

}  // namespace croton::emit
