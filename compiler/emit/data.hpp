#pragma once

// The values that go with a program: as constants in the source, or in a file of weights.

#include "emit/interface.hpp"
#include "function/pipeline.hpp"

namespace croton::emit {

struct Data {
  /// The shared values, then the large constants, as they were at one moment.
  ir::Arrays values;
  /// A C expression for the address of each, and then of each prepared value. Empty for state that
  /// starts as zeros, and NULL for a value that only its prepared form stands for. In CUDA, it may
  /// set the variable `failed`.
  std::vector<std::string> addresses;
  /// The contents of the file of weights, if they are separate.
  std::string file;
  std::int64_t constant_bytes = 0;
  std::int64_t state_bytes = 0;
};

/// `plans` is null for CUDA, which has no preparation.
Data add_data(const Interface& interface, const compiler::Plans* plans, Code& code);

/// Defines `name` in `source` with exactly these bits, and gives the address of its elements.
/// `storage` may be "__device__ ", for example.
std::string define_array(const std::string& name, const Array& values, std::string& source,
                         const char* storage = "const ");

}  // namespace croton::emit
