#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "croton/dtype.hpp"

namespace croton::codegen {

/// One definition in templates/, under a line "//# names types [one | cuda]".
struct Section {
  std::string_view types;
  /// Empty if it serves every width and dialect.
  std::string_view limit;
  std::string_view text;

  /// Whether one copy serves every type and width.
  [[nodiscard]] bool shared() const { return types == "shared"; }
};

/// The first section with that name which covers the type and width, or null.
const Section* find_section(std::string_view name, DType dtype, bool scalar);

/// The one that takes its place in CUDA, or null.
const Section* find_cuda_section(std::string_view name, DType dtype);

/// The section's lines. For scalars, "#if $N == 1" is resolved, dropping the vector code.
std::vector<std::string_view> lines_of(const Section& section, bool scalar);

}  // namespace croton::codegen
