#include "control/control.hpp"
#include "rules/rewrite_log.hpp"
#include "views.hpp"
#include "weights/weights.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Two of the widest vectors.
constexpr std::int64_t kPanelBytes = 128;
/// A smaller matrix stays in the first-level cache, in any layout that is contiguous along rows.
constexpr std::int64_t kSmallestBytes = 8192;

/// Whether a copy of the view needs no more room than its source, and no size to be checked first.
bool is_worth_copying(const Tensor& view) {
  const Tensor& core = below_views(view);
  return is_static(view.shape()) && is_static(core.shape()) &&
         view.size().value() <= core.size().value();
}

/// The label along which the kernel's vectors should run. That is the result's last, unless the
/// axes after a fixed operand's own would leave many lanes empty, as a convolution's 7 by 7 places
/// do.
int choose_column(const Node& contraction, const std::function<bool(int input)>& is_fixed) {
  constexpr std::int64_t kTileColumns = 16;
  const auto [a, b, result] = labels_of(contraction);
  const auto own = std::find_if(result.rbegin(), result.rend(), [&](int label) {
    return contains(a, label) != contains(b, label) && is_fixed(contains(b, label) ? 1 : 0);
  });
  const Size places = product(part(contraction.types[0].shape, result.rend() - own));
  if (own == result.rend() || !places.is_static()) return result.back();
  const std::int64_t empty = (kTileColumns - places.value() % kTileColumns) % kTileColumns;
  return 8 * empty > places.value() ? *own : result.back();
}

Tensors with_packed_captures(const NodePtr& scan) {
  const Graph& body = scan->attributes.bodies[0];
  const std::size_t first = loop_of(*scan).first_captured();
  TensorPairs outside;
  for (std::size_t i = first; i < body.inputs.size(); ++i)
    outside.emplace_back(body.inputs[i], scan->inputs[i]);
  Tensors inputs = scan->inputs;
  Tensors parameters = body.inputs;
  Packing::Stored stored;
  Graph packed = rewrite(body, [&](const NodePtr& node, const NodePtr&) -> Tensors {
    const auto is_captured = [&](int input) {
      const Tensor* core = &node->inputs[input];
      while (is_view(op_of(*core)) && is_static(sizes_of(node_of(*core))))
        core = node_of(*core).inputs.data();
      return std::ranges::any_of(outside, [&](const auto& pair) { return pair.first.is(*core); });
    };
    const std::optional<Packing> packing = Packing::of(*node, is_captured);
    if (!packing) return {};
    Tensor& panels = packing->entry_in(stored);
    if (!panels.defined()) {
      inputs.push_back(substitute({packing->panels()}, outside)[0]);
      panels = parameters.emplace_back(placeholder(type_of(inputs.back())));
    }
    return {packing->product(panels)};
  });
  if (inputs.size() == scan->inputs.size()) return {};
  packed.inputs = parameters;
  return scan_node(loop_of(*scan), std::move(packed), inputs);
}

}  // namespace

std::optional<Packing> Packing::of(const Node& contraction,
                                   const std::function<bool(int input)>& is_fixed) {
  if (contraction.op != Op::contract) return std::nullopt;
  Labels labels = labels_of(contraction);
  const int column = choose_column(contraction, is_fixed);
  std::erase(labels.result, column);
  labels.result.push_back(column);
  const int operand = contains(labels.b, column) ? 1 : 0;
  if (operand == 0) std::swap(labels.a, labels.b);
  const Tensor& matrix = contraction.inputs[operand];
  const auto item = static_cast<std::int64_t>(itemsize(matrix.dtype()));
  const std::int64_t width = kPanelBytes / item;
  const int axis = positions_in(labels.b, {column})[0];
  if (contains(labels.a, column) || !is_fixed(operand) || !is_worth_copying(matrix) ||
      matrix.size().value() * item < kSmallestBytes)
    return std::nullopt;
  const std::int64_t columns = matrix.shape()[axis].value();
  if (columns % width != 0 && columns < 8 * width) return std::nullopt;

  Shape split = matrix.shape();
  split[axis] = (columns + width - 1) / width * width;
  const Tensor padded = split == matrix.shape() ? matrix
                                                : insert(zeros_of({matrix.dtype(), split}), matrix,
                                                         Region::whole(matrix.shape()));
  split[axis] = split[axis] / width;
  split.insert(split.begin() + axis + 1, width);
  const int lane = std::ranges::max(joined(labels.a, labels.b)) + 1;
  labels.b.insert(labels.b.begin() + axis + 1, lane);
  std::vector<int> order = labels.result;
  std::erase_if(order, [&](int label) { return !contains(labels.b, label); });
  for (const int label : labels.a) {
    if (!contains(labels.result, label)) order.push_back(label);
  }
  order.push_back(lane);
  Packing packing;
  packing.node_ = &contraction;
  packing.operand_ = operand;
  packing.layout_ = positions_in(labels.b, order);
  packing.panels_ = permute(reshape(padded, split), packing.layout_);
  packing.labels_ = {labels.a, order, joined(labels.result, {lane})};
  return packing;
}

Tensor Packing::product(const Tensor& panels) const {
  note_rewrite("pack-weights");
  const Tensor result =
      contract(node_->inputs[1 - operand_], panels, labels_, *node_->attributes.scalar);
  const std::vector<int> wanted = labels_of(*node_).result;
  const std::vector<int> order = part(labels_.result, 0, wanted.size());
  const Shape shape = picked(node_->types[0].shape, positions_in(wanted, order));
  Shape padded = shape;
  padded.back() = ir::product(part(result.shape(), padded.size() - 1));
  return permute(slice(reshape(result, padded), Region::whole(shape)), positions_in(order, wanted));
}

Graph pack_outside_loops(const Graph& graph) {
  return apply_deeply(graph, [](const Graph& body) {
    return rewrite(body, [](const NodePtr& node, const NodePtr&) {
      return node->op == Op::scan ? with_packed_captures(node) : Tensors();
    });
  });
}

}  // namespace croton::passes
