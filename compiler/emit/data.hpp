#pragma once

// The values that go with a program: as constants in the source, or in a file of weights.

#include "emit/interface.hpp"

namespace croton::emit {

struct Data {
  /// The shared values, then the large constants, as they were at one moment.
  ir::Arrays values;
  /// A C expression for the address of each. Empty for state that starts as zeros. In CUDA, it
  /// may set the variable `failed`.
  std::vector<std::string> addresses;
  /// The contents of the file of weights, if they are separate.
  std::string file;
};

Data add_data(const Interface& interface, Code& code);

/// Defines `name` in `source` with exactly these bits, and gives the address of its elements.
/// `storage` may be "__device__ ", for example.
std::string define_array(const std::string& name, const Array& values, std::string& source,
                         const char* storage = "const ");

}  // namespace croton::emit
