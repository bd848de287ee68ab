#pragma once

#include <string>
#include <vector>

namespace croton::compiler {

/// All that compiled code assumes about the machine that runs it.
struct Target {
  /// Instruction set extensions, by the names that GCC and Clang share.
  std::vector<std::string> features;
  /// The vector width that CROTON_LANES asks for; 0 leaves the choice to the source.
  int lanes = 0;
  /// The macros of its narrow matrix units. Their instructions are assembly, so a compiler need not
  /// know them.
  std::vector<std::string> units;

  /// This CPU, with CROTON_LANES as it is now. Throws Error if that is not 1, 4, 8 or 16.
  static Target current();

  bool multiplies_bfloat16() const;
  /// One line of text, equal for targets that can share code.
  std::string identity() const;
  /// The options for this target that a compiler's driver and Clang's front end spell alike.
  std::vector<std::string> common_options() const;
};

}  // namespace croton::compiler
