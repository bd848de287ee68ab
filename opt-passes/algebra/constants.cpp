#include <cstring>
#include <unordered_map>

#include "ir/build.hpp"
#include "passes.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

constexpr std::int64_t kFewestElements = 128;
/// How often a value must stand in a constant, on average, to pay for the look-up.
constexpr std::int64_t kFewestRepeats = 8;
constexpr int kLongestChain = 16;

/// A constant as `values[index]`. Both are undefined if it has too many values.
struct Levels {
  Tensor values;
  Tensor index;
};

Levels levels_of(const Array& array) {
  const std::size_t width = itemsize(array.dtype());
  const char* bytes = static_cast<const char*>(array.data());
  std::unordered_map<std::string_view, std::int64_t> numbers;
  std::vector<std::int64_t> index;
  std::string distinct;
  for (std::int64_t i = 0; i < array.size(); ++i) {
    const std::string_view element(bytes + i * width, width);
    const auto [entry, is_new] = numbers.try_emplace(element, std::ssize(numbers));
    if (is_new) distinct += element;
    if (std::ssize(numbers) * kFewestRepeats > array.size()) return {};
    index.push_back(entry->second);
  }
  Array values = Array::empty(array.dtype(), {std::ssize(numbers)});
  std::memcpy(values.data(), distinct.data(), distinct.size());
  return {constant_node(values), constant_node(Array::from(index))};
}

bool is_scalar(const Tensor& x) { return below_views(x).size() == 1; }

class Tabulator {
 public:
  Tensors operator()(const NodePtr& node, const NodePtr& /*original*/) {
    if (node->op != Op::map) return {};
    const Tensor result = output_of(node);
    const std::optional<Source> source = source_of(*node);
    if (!source) return {};
    sources_.insert(result, *source);
    // What does not vary is computed only once anyway.
    const ScalarOp& op = *node->attributes.scalar;
    if (!(op.costly || op.expand != nullptr) || !source->varies) return {};
    if (!levels_.contains(source->constant))
      levels_.insert(source->constant, levels_of(array_of(node_of(source->constant))));
    const Levels levels = *levels_.find(source->constant);
    if (!levels.values.defined()) return {};
    const Tensor table = table_of(result, levels.values);
    const Tensor found = gather(table, {reshape(levels.index, result.shape())});
    sources_.insert(found, {source->constant, true, 0});
    tables_.insert(found, table);
    return {found};
  }

 private:
  /// Of a tensor that is elementwise in one constant, and in scalars.
  struct Source {
    Tensor constant;
    bool varies = false;
    int depth = 0;
  };

  std::optional<Source> source_of(const Node& node) const {
    Source all;
    for (const Tensor& input : node.inputs) {
      if (is_scalar(input)) {
        all.varies |= !uniform_value(input);
        continue;
      }
      const bool is_data = op_of(input) == Op::constant && input.size().value() >= kFewestElements;
      if (!is_data && !sources_.contains(input)) return std::nullopt;
      const Source own = is_data ? Source{input} : *sources_.find(input);
      if (all.constant.defined() && !all.constant.is(own.constant)) return std::nullopt;
      all = {own.constant, all.varies || own.varies, std::max(all.depth, own.depth + 1)};
    }
    return all.constant.defined() && all.depth <= kLongestChain ? std::optional(all) : std::nullopt;
  }

  Tensor table_of(const Tensor& x, const Tensor& values) {
    if (is_scalar(x)) return broadcast(reshape(below_views(x), {}), values.shape());
    if (op_of(x) == Op::constant) return values;
    if (const Tensor* known = tables_.find(x)) return *known;
    Tensors operands;
    for (const Tensor& input : node_of(x).inputs) operands.push_back(table_of(input, values));
    const ScalarOp& op = *node_of(x).attributes.scalar;
    const Tensor table = &op == &kCast ? cast(operands[0], x.dtype()) : map(op, operands);
    tables_.insert(x, table);
    return table;
  }

  TensorMap<Source> sources_;
  TensorMap<Levels> levels_;
  TensorMap<Tensor> tables_;
};

}  // namespace

Graph tabulate(const Graph& graph) { return rewrite(graph, Tabulator()); }

Graph trust_constant_indices(const Graph& graph) {
  return rewrite(graph, [](const NodePtr& node, const NodePtr&) -> Tensors {
    if (node->op != Op::checked_index || op_of(node->inputs[0]) != Op::constant) return {};
    const Size& length = node->get<OneSize>().size;
    const auto is_in_range = [&](std::int64_t i) { return i >= 0 && i < length.value(); };
    const Array& indices = array_of(node_of(node->inputs[0]));
    const bool is_safe = length.is_static() && indices.dtype() == int64 &&
                         std::ranges::all_of(indices.values<std::int64_t>(), is_in_range);
    return is_safe ? node->inputs : Tensors();
  });
}

}  // namespace croton::passes
