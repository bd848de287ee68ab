#include "primitives/norm.hpp"

#include "control/control.hpp"
#include "croton/elementwise.hpp"
#include "ir/build.hpp"
#include "ir/verify.hpp"
#include "rules/singularities.hpp"

namespace croton::ir {
namespace {

Tensor scaled_norm(const Tensor& x, const std::vector<int>& axes, double order) {
  const Tensor sizes = abs(x);
  const Tensor extreme = reduce(order > 0 ? kMaximum : kMinimum, sizes, axes);
  // Dividing would only add rounding where the squares are safe.
  const Tensor plain = order == 2 ? (extreme > 0x1p-40) & (extreme < 0x1p40) : Operand(false);
  const Tensor unit = where((extreme > 0) & isfinite(extreme) & ~plain, extreme, 1);
  const Tensor ratios = sizes / spread(unit, sizes.shape(), axes);
  const Tensor total = reduce(kAdd, order == 2 ? ratios * ratios : pow(ratios, order), axes);
  return unit * (order == 2 ? sqrt(total) : pow(total, 1 / order));
}

/// Scaling takes a second trip through memory, so a long vector is scaled only if it must be. Not
/// so the gradient of indexing, which a branch would make dense.
Tensors decompose_norm(const Tensors& inputs, const Attributes& attributes) {
  constexpr std::int64_t kFewestTerms = 1 << 14;
  const Tensor& x = inputs[0];
  const Norm& norm = attributes.typed.get<Norm>();
  if (norm.order != 2 || runtime::is_half(x.dtype()) || node_of(x).below.meets({Op::scatter}) ||
      std::ssize(norm.axes) < x.ndim() || estimate(x.size(), kFewestTerms) < kFewestTerms)
    return {scaled_norm(x, norm.axes, norm.order)};
  const Tensor plain = sqrt(reduce(kAdd, x * x, norm.axes));
  const Tensor is_safe = (plain > 0x1p-30) & isfinite(plain);
  return cond_nodes(is_safe,
                    [&] { return std::vector<Tensors>{{plain}, {scaled_norm(x, norm.axes, 2)}}; });
}

Tensors reverse_norm(Reverse& reverse) {
  const double order = reverse.node.get<Norm>().order;
  const Tensor& x = reverse.input();
  const auto back = [&](const Tensor& reduced) {
    return spread(reduced, x.shape(), reverse.node.get<Norm>().axes);
  };
  const Tensor vanishes = back(reverse.output() == 0);
  const Tensor ratios = x / where(vanishes, 1, back(reverse.output()));
  const Tensor slopes = order == 2
                            ? where(vanishes, 0, ratios)
                            : where(vanishes | (x == 0), 0, sign(x) * pow(abs(ratios), order - 1));
  return {times_kinked(reverse, 0, back(reverse.cotangent()), back(reverse.usage()), slopes,
                       order < 2 ? x == 0 : vanishes)};
}

}  // namespace

const Primitive kNorm{
    .name = "norm",
    .op = Op::composite,
    .reverse = reverse_norm,
    .batch = batch_by_shifting_axes,
    .decompose = decompose_norm,
    .read = Typed::read<Norm>,
    .fits = [](const Node& node) { return fits_along(node, node.get<Norm>().axes, true); }};
const Savable kSavable{&kNorm};

}  // namespace croton::ir
