#include "croton/debugging.hpp"

#include "ir/build.hpp"
#include "ir/provenance.hpp"
#include "values/text.hpp"

namespace croton {

Tensor debug_print(const Operand& x, const std::string& label) {
  const ir::PublicCall call("debug_print", x.site());
  const std::string title = label.empty() ? ir::line_of(ir::current_origin()) : label;
  const Tensor shown = runtime::is_half(x.dtype()) ? ir::cast(x, float32) : Tensor(x);
  const Tensor effect =
      ir::print(shown, fmt::format("{}: {}", runtime::printable(title), name_of(x.dtype())));
  return ir::with_weakness(ir::after(x, {effect}), ir::is_weak(x));
}

Tensor assert_that(const Operand& x, const Operand& condition, const std::string& message) {
  const ir::PublicCall call("assert_that", x.site());
  const Tensor holds =
      ir::reduce(ir::kMinimum, ir::cast(condition, bool_), ir::axis_range(condition.ndim()));
  return ir::with_weakness(ir::after(x, {ir::check(holds, message)}), ir::is_weak(x));
}

}  // namespace croton
