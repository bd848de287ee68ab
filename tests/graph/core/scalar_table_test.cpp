#include <doctest/doctest.h>

#include <cmath>

#include "croton/croton.hpp"
#include "ir/coerce.hpp"

namespace {

namespace ct = croton;
namespace ir = croton::ir;

/// The first operand of these is a whole number, which cannot be varied.
bool takes_order(const ir::ScalarOp& op) {
  return op.name == "polygamma" || op.name == "erfc_ratio";
}

/// The points, among some away from every kink, at which the operation is finite.
std::vector<std::vector<ct::Array>> points_for(const ir::ScalarOp& op) {
  ct::Tensors inputs;
  for (int i = 0; i < op.arity; ++i) inputs.push_back(ct::scalar());
  const ct::Function f = ct::function(inputs, {ir::map(op, inputs)}, {.mode = ct::Mode::interpret});
  std::vector<std::vector<ct::Array>> points;
  for (const double x : {-2.3, -0.41, 0.37, 1.21, 3.4}) {
    std::vector<ct::Array> point{ct::Array::scalar(x)};
    if (op.arity > 3) point.push_back(ct::Array::scalar(2.6));
    if (op.arity > 2) point.push_back(ct::Array::scalar(1.7));
    if (op.arity > 1) point.push_back(ct::Array::scalar(0.83));
    if (takes_order(op)) point = {ct::Array::scalar(2.0), ct::Array::scalar(x + 20)};
    if (std::isfinite(f(point)[0].values<double>()[0])) points.push_back(point);
  }
  return points;
}

}  // namespace

TEST_CASE("every row's derivatives match finite differences, to second order") {
  for (const auto table : {ir::basic_ops(), ir::elementary_ops(), ir::special_ops()}) {
    for (const ir::ScalarOp& op : table) {
      const bool takes_floats = op.real.c != nullptr || op.expand != nullptr;
      if (!takes_floats || op.gives_bool || op.name == "stop_gradient" ||
          op.name.starts_with("nextafter_"))
        continue;
      CAPTURE(std::string(op.name));
      const auto value = [&](ct::Tensors in) {
        if (takes_order(op)) in[0] = ct::constant(2.0);
        return ct::Tensors{ir::map(op, in)};
      };
      const auto slopes = [&](const ct::Tensors& in) {
        return ct::grad(value(in)[0], in, {ct::Disconnected::zero});
      };
      const std::vector<std::vector<ct::Array>> points = points_for(op);
      CHECK(!points.empty());
      for (const std::vector<ct::Array>& point : points) {
        CHECK_NOTHROW(ct::verify_grad(value, point));
        CHECK_NOTHROW(ct::verify_grad(slopes, point));
      }
    }
  }
}
