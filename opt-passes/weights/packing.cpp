#include "control/control.hpp"
#include "plan/matrix_units.hpp"
#include "plan/stages.hpp"
#include "primitives/core.hpp"
#include "rules/rewrite_log.hpp"
#include "views.hpp"
#include "weights/weights.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// A smaller matrix stays in the first-level cache, so it may be read where it is.
constexpr std::int64_t kSmallestBytes = 8192;

/// Whether a copy of the view needs no more room than its source, and no size to be checked first.
bool is_worth_copying(const Tensor& view) {
  const Tensor& core = below_views(view);
  return is_static(view.shape()) && is_static(core.shape()) &&
         view.size().value() <= core.size().value();
}

/// Splits an axis into panels, and moves the columns within each to the end. Zeros fill the last.
Tensor in_panels(const Tensor& matrix, int axis) {
  const std::int64_t width = panel_width(matrix.dtype());
  const std::int64_t columns = matrix.shape(axis).value();
  const auto panels = [&](std::int64_t first, std::int64_t count, std::int64_t each) {
    Shape shape = matrix.shape();
    shape[axis] = each;
    shape.insert(shape.begin() + axis, count);
    const Tensor part = slice(matrix, Region::along(matrix.shape(), axis, first, count * each));
    return move_axis(reshape(part, shape), axis + 1, matrix.ndim());
  };
  Tensor whole = panels(0, columns / width, width);
  if (columns % width == 0) return whole;
  const Tensor rest = panels(columns / width * width, 1, columns % width);
  Shape shape = rest.shape();
  shape.back() = width;
  return concatenate(
      {whole, insert(zeros_of({rest.dtype(), shape}), rest, Region::whole(rest.shape()))}, axis);
}

/// Makes the neighbours along the depth of narrow panels [batch..., panels, depth..., columns] lie
/// side by side. The shape stays, so the result no longer means what it seems to.
Tensor in_words(const Tensor& panels, int first_depth_axis) {
  const std::int64_t group = steps_per_word(panels.dtype());
  if (group == 1) return panels;
  const Shape outer = part(panels.shape(), 0, first_depth_axis);
  const Size& width = panels.shape().back();
  const Size depth = panels.size() / product(outer) / width;
  const Size words = (depth + (group - 1)) / group;
  Tensor flat = reshape(panels, joined(outer, {depth, width}));
  if (words * group != depth) {
    flat = insert(zeros_of({flat.dtype(), joined(outer, {words * group, width})}), flat,
                  Region::whole(flat.shape()));
  }
  const Tensor split = reshape(flat, joined(outer, {words, group, width}));
  return reshape(move_axis(split, split.ndim() - 2, split.ndim() - 1),
                 joined(outer, {words * group, width}));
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
    return {packing->product(node->inputs, panels)};
  });
  if (inputs.size() == scan->inputs.size()) return {};
  packed.inputs = parameters;
  return scan_node(loop_of(*scan), std::move(packed), inputs);
}

}  // namespace

std::optional<Packing> Packing::of(const Node& contraction,
                                   const std::function<bool(int input)>& is_fixed, bool packs_all) {
  if (contraction.primitive != &kContract) return std::nullopt;
  Labels labels = labels_of(contraction);
  std::vector<int> long_labels = labels.result;
  std::erase_if(long_labels, [&](int label) { return contraction.types[0].shape[label] == 1; });
  if (long_labels.empty()) return std::nullopt;
  // Vectors run along the result's last axis. If that is the other operand's, this one is broadcast
  // from where it lies.
  const int column = long_labels.back();
  const int operand = contains(labels.b, column) ? 1 : 0;
  if (operand == 0) std::swap(labels.a, labels.b);
  const Tensor& matrix = contraction.inputs[operand];
  const auto is_own = [&](int label) { return !contains(labels.a, label); };
  if (!is_own(column) || std::ranges::count_if(long_labels, is_own) > 1 || !is_fixed(operand) ||
      !is_worth_copying(matrix) || matrix.dtype() == uint8)
    return std::nullopt;
  const int axis = positions_in(labels.b, {column})[0];
  const std::int64_t width = panel_width(matrix.dtype());
  const bool is_small =
      matrix.size().value() * std::int64_t(itemsize(matrix.dtype())) < kSmallestBytes;
  const bool gains =
      matrix.shape(axis).value() > width / 4 && (!is_small || strides_of(matrix)[axis] != 1);
  if (!gains && !packs_all && steps_per_word(matrix.dtype()) == 1) return std::nullopt;

  // The depth goes in the order in which the other operand lies.
  const Shape strides = strides_of(contraction.inputs[1 - operand]);
  std::vector<int> depth = labels.a;
  std::erase_if(depth, [&](int label) { return contains(labels.result, label); });
  std::ranges::sort(depth, std::greater<>(), [&](int label) {
    // As in the product's own schedule, the earlier axis wins a tie.
    const int position = positions_in(labels.a, {label})[0];
    return std::pair(std::abs(estimate(strides[position])), -position);
  });
  std::vector<int> batch = labels.b;
  std::erase_if(batch, [&](int label) { return label == column || contains(depth, label); });
  const int panel = std::ranges::max(joined(labels.a, labels.b)) + 1;
  Packing packing;
  packing.node_ = &contraction;
  packing.operand_ = operand;
  packing.layout_ = positions_in(labels.b, joined(joined(batch, {column}), depth));
  packing.column_axis_ = static_cast<int>(batch.size());
  const Tensor panels = in_panels(permute(matrix, packing.layout_), packing.column_axis_);
  packing.shape_ = panels.shape();
  packing.panels_ = in_words(panels, packing.column_axis_ + 1);
  packing.labels_ = joined(joined(labels.a, joined(batch, {panel})),
                           joined(joined(depth, {column}), labels.result));
  return packing;
}

std::optional<runtime::Panels> Packing::reordering() const {
  // Strides cannot describe axes that are merged after a permutation.
  bool has_merged = false;
  for (const Node* view = &node_of(matrix()); is_view(view->op); view = &node_of(view->inputs[0])) {
    if (view->op != Op::reshape && (view->op != Op::permute || has_merged)) return std::nullopt;
    has_merged = has_merged || (view->op == Op::reshape && merges_axes(*view));
  }
  return runtime::Panels{value_of(picked(matrix().shape(), layout_), {}),
                         value_of(picked(strides_of(matrix()), layout_), {}), column_axis_,
                         panel_width(matrix().dtype())};
}

Tensor Packing::product(const Tensors& inputs, Tensor panels) const {
  note_rewrite("pack-weights");
  if (panels.shape() != shape_) {
    const int depth_axis = column_axis_ + 1;
    const Size depth = ir::product(part(shape_, depth_axis, shape_.size() - 1));
    panels = reshape(slice(panels, Region::along(panels.shape(), depth_axis, 0, depth)), shape_);
  }
  return output_of(new_node(kPanelContract, {inputs[1 - operand_], panels},
                            {AxisList{labels_}, node_->attributes.scalar}, node_->types));
}

Graph pack_outside_loops(const Graph& graph) {
  return apply_deeply(graph, [](const Graph& body) {
    return rewrite(body, [](const NodePtr& node, const NodePtr&) {
      return node->op == Op::scan ? with_packed_captures(node) : Tensors();
    });
  });
}

}  // namespace croton::passes
