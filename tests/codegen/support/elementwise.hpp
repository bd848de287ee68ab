#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

#include "build_c.hpp"
#include "support/support.hpp"

namespace croton::test {

/// Loops that apply an expression to arrays, written the way that generated kernels are.
class Elementwise {
 public:
  using Loop = void(const void* a, const void* b, const void* c, void* out, std::int64_t count);

  /// Returns the name of a Loop. The expression sees the vectors a, b and c, and `n`, the number
  /// of elements that remain.
  std::string add(const std::string& expression, DType from, DType to, codegen::Lanes lanes) {
    std::string name = fmt::format("loop{}", count_++);
    loops_ += fmt::format(
        "{export}void {name}(const {T} *as, const {T} *bs, const {T} *cs, {R} *out, int64_t n) {{\n"
        "  for (int64_t i = 0; n > 0; i += {N}, n -= {N}) {{\n"
        "    {V} a = {load}(as + i, n){b}{c};\n"
        "    {store}(out + i, {expression}, n);\n"
        "  }}\n"
        "  (void)bs, (void)cs;\n"
        "}}\n",
        fmt::arg("export", kExport), fmt::arg("name", name), fmt::arg("expression", expression),
        fmt::arg("T", support.type(from, codegen::Lanes::one)),
        fmt::arg("R", support.type(to, codegen::Lanes::one)),
        fmt::arg("V", support.type(from, lanes)),
        fmt::arg("N", codegen::Support::lane_count(lanes)),
        fmt::arg("b", operand('b', expression, from, lanes)),
        fmt::arg("c", operand('c', expression, from, lanes)),
        fmt::arg("load", support.function("load", from, lanes)),
        fmt::arg("store", support.function("store", to, lanes)));
    return name;
  }

  /// A Loop over one function of one to three arguments.
  std::string add_call(const std::string& function, int arity, DType dtype, codegen::Lanes lanes) {
    const std::string arguments = std::string("a, b, c").substr(0, 3 * arity - 2);
    return add(fmt::format("{}({})", support.function(function, dtype, lanes), arguments), dtype,
               dtype, lanes);
  }

  [[nodiscard]] std::string source() const { return support.text() + loops_; }

  codegen::Support support;

 private:
  /// Loads the operand only if the expression has it as an argument, which shortens the builds.
  std::string operand(char name, const std::string& expression, DType dtype, codegen::Lanes lanes) {
    const auto has = [&](char end) {
      return expression.find(fmt::format(", {}{}", name, end)) != std::string::npos;
    };
    if (!has(',') && !has(')')) return "";
    return fmt::format(", {0} = {1}({0}s + i, n)", name, support.function("load", dtype, lanes));
  }

  std::string loops_;
  int count_ = 0;
};

inline std::size_t lane_count(codegen::Lanes lanes, const Build& build) {
  if (lanes == codegen::Lanes::one || build.lanes == 1) return 1;
  return static_cast<std::size_t>(build.lanes) * 4 / codegen::lane_bytes(lanes);
}

/// Each of three widths in turn, so that a list of builds covers them all at a third of the cost.
/// Types of 8 and 16 bits fill a register in half of the turns that others give to 64 bits.
inline codegen::Lanes width_in_turn(std::size_t turn, std::size_t bytes) {
  if (turn % 6 == 2 && bytes < 4) return bytes == 1 ? codegen::Lanes::of8 : codegen::Lanes::of16;
  return static_cast<codegen::Lanes>(turn % 3);
}

}  // namespace croton::test
