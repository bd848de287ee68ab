// A tensor that is put together from scalars is usually taken apart again, and its derivatives are
// mostly zero. As scalars, those zeros vanish and common subexpressions merge.

#include <array>
#include <cmath>
#include <set>

#include "algebra/local.hpp"
#include "algebra/node_table.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "plan/plan.hpp"
#include "rules/rewrite_log.hpp"
#include "small/dissolve.hpp"
#include "values/extents.hpp"
#include "views.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// So few elements are scalars whatever their source.
constexpr std::int64_t kTiny = 4;
/// The most elements of an assembled tensor, or terms of a sum.
constexpr std::int64_t kMostElements = 2048;
/// A product with a larger matrix that is not made of scalars is better as vectors.
constexpr std::int64_t kLargestDense = 36;
/// The most scalar operations made, per graph, on top of a few per node.
constexpr std::int64_t kBudget = 30000;

std::int64_t count_of(const Shape& shape) {
  return is_static(shape) ? product(shape).value() : INT64_MAX;
}

bool is_sparse(const Array& values) {
  std::int64_t zeros = 0;
  for (std::int64_t i = 0; is_floating(values.dtype()) && i < values.size(); ++i)
    zeros += runtime::load(values, i).real == 0 ? 1 : 0;
  return 2 * zeros >= values.size() && zeros > 0;
}

class Scalarizer {
 public:
  /// With `splits_sparse`, constants that are mostly zero count as made of scalars.
  Scalarizer(bool splits_sparse, std::int64_t budget)
      : splits_sparse_(splits_sparse), budget_(budget) {}

  Graph run(const Graph& graph) {
    for (const NodePtr& node : topological_order(graph)) {
      const OriginScope scope(node->origin);
      if (is_worth_splitting(*node) && stays_in_proportion(*node)) {
        Tensors elements = split(node);
        if (elements.size() > 1) note_rewrite("scalarize");
        budget_ += kTiny;
        elements_[output_of(node)] = std::move(elements);
        split_.insert(output_of(node));
      } else {
        wholes_.set(*node, with_inputs(node, whole(node->inputs)));
      }
    }
    Graph result{graph.inputs, whole(graph.outputs), whole(graph.effects)};
    return is_same(result, graph) ? graph : result;
  }

 private:
  /// Whether the tensor is made of scalars that differ, so that a vector would have to be packed.
  bool is_assembled(const Tensor& tensor) const {
    const Node& node = node_of(tensor);
    if (node.op == Op::constant) return splits_sparse_ && is_sparse(array_of(node));
    return split_.contains(tensor) && count_of(tensor.shape()) > 1;
  }

  bool is_worth_splitting(const Node& node) const {
    const bool computes = node.op == Op::map || node.op == Op::reduce || node.op == Op::contract;
    const bool assembles = node.op == Op::concatenate || node.op == Op::insert;
    const bool picks =
        node.op == Op::gather && std::ranges::all_of(part(node.inputs, 1), [](const Tensor& index) {
          return op_of(index) == Op::constant;
        });
    if (!(computes || assembles || picks || is_view(node.op)) || !is_static(sizes_of(node)) ||
        budget_ < 0)
      return false;
    std::int64_t work = count_of(node.types[0].shape);
    for (const Tensor& input : node.inputs) work = std::max(work, count_of(input.shape()));
    const auto is_empty = [](const Tensor& tensor) { return tensor.size() == 0; };
    if (work > kMostElements || product(node.types[0].shape) == 0 ||
        std::ranges::any_of(node.inputs, is_empty))
      return false;
    if (node.op == Op::contract) work = terms_of(node).value();
    const auto assembled = [&](const Tensor& input) { return is_assembled(input); };
    const auto is_dense_matrix = [&](const Tensor& input) {
      return !assembled(input) && count_of(input.shape()) > kLargestDense;
    };
    if (node.op == Op::contract && std::ranges::any_of(node.inputs, is_dense_matrix)) return false;
    if (node.op == Op::broadcast && work > kTiny) {
      // Repeating a few scalars along a long axis is the start of vector code.
      return assembled(node.inputs[0]) && count_of(node.inputs[0].shape()) > kTiny &&
             work <= 32 * count_of(node.inputs[0].shape());
    }
    if (is_view(node.op) || picks)
      return assembled(node.inputs[0]) || count_of(node.types[0].shape) <= kTiny;
    if (assembles) {
      return std::ranges::all_of(part(node.inputs, node.op == Op::insert ? 1 : 0),
                                 [&](const Tensor& piece) {
                                   return assembled(piece) || count_of(piece.shape()) <= kTiny ||
                                          is_seed_column(piece) || uniform_value(piece);
                                 }) &&
             (work <= 64 || std::ranges::any_of(node.inputs, assembled));
    }
    if (node.op == Op::map && node.attributes.scalar->costly && work > kMostCostly) return false;
    return work <= kTiny || (work <= kMostElements && std::ranges::any_of(node.inputs, assembled));
  }

  /// A few scalars must not make scalars of a whole table that they meet. So a node may bring in
  /// only a few times as many as its inputs hold.
  bool stays_in_proportion(const Node& node) {
    constexpr std::int64_t kAlways = 48;
    constexpr std::int64_t kMostGrowth = 6;
    const std::int64_t count = count_of(node.types[0].shape);
    if (count <= kAlways || (node.op != Op::map && node.op != Op::insert)) return true;
    const ScalarOp* op = node.attributes.scalar;
    // What each element is made from. Equal ones are computed once, and 0 stands for no work.
    std::vector<std::size_t> sources(count, 1);
    std::set<std::uint64_t> held;
    for (const Tensor& input : node.inputs) {
      const bool is_whole = !is_assembled(input);
      if (is_whole && below_views(input).size() == 1) continue;
      for (std::int64_t i = 0; i < count_of(input.shape()); ++i) {
        const Tensor scalar = is_whole ? Tensor() : element(input, i);
        const bool is_zero = !is_whole && is_filled_with(scalar, 0);
        if (!is_whole && !is_zero)
          held.insert(op_of(scalar) == Op::constant ? ~i : TensorKey(scalar).serial);
        if (sources[i] != 0) mix_hash(sources[i], is_whole ? i : TensorKey(scalar).serial);
        if (is_zero && (op == &kChain || op == &kMaskedChain)) sources[i] = 0;
      }
    }
    return std::ssize(std::set(sources.begin(), sources.end())) <=
           kAlways + kMostGrowth * std::ssize(held);
  }

  static bool is_seed_column(const Tensor& piece) {
    return op_of(peel(piece, {}).core) == Op::constant;
  }

  Tensors split(const NodePtr& node) {
    const DType dtype = node->types[0].dtype;
    switch (node->op) {
      case Op::map: {
        std::vector<const Tensors*> operands;
        for (const Tensor& input : node->inputs) operands.push_back(&elements_of(input));
        // 0 - x is not -x where x is 0, so a constant keeps its zeros there.
        const bool keeps_zeros =
            node->attributes.scalar == &kSubtract && is_seed_column(node->inputs[0]);
        Tensors results;
        for (std::size_t i = 0; i < operands[0]->size(); ++i) {
          Tensors row;
          for (const Tensors* operand : operands) row.push_back((*operand)[i]);
          if (keeps_zeros && op_of(row[0]) == Op::constant && op_of(row[1]) != Op::constant)
            row[0] = unique(literal(*uniform_value(row[0]), dtype));
          results.push_back(apply(*node->attributes.scalar, row, dtype));
        }
        return results;
      }
      case Op::reduce: {
        const Tensor& input = node->inputs[0];
        const std::vector<int>& axes = axes_of(*node);
        const Tensors terms =
            moved(pointer_of(permute(input, joined(other_axes(axes, input.ndim()), axes))), input);
        const std::size_t length = count_of(picked(input.shape(), axes));
        Tensors results;
        for (std::size_t i = 0; i < terms.size(); i += length)
          results.push_back(combine(*node->attributes.scalar, part(terms, i, i + length)));
        return results;
      }
      case Op::contract: {
        const std::uint64_t mark = next_serial();
        const Tensor sum = contract_by_reduction(*node);
        for (const NodePtr& step : nodes_since(mark, {sum}))
          elements_[output_of(step)] = split(step);
        return elements_of(sum);
      }
      default: return moved(node, {});
    }
  }

  /// The elements of a node that only moves them, found by running it on their numbers. `same` is
  /// its input if the node turned out to be that input itself.
  Tensors moved(const NodePtr& node, const Tensor& same) {
    if (same.defined() && pointer_of(same) == node) return elements_of(same);
    const bool adds = node->op == Op::insert && node->attributes.scalar != nullptr;
    std::vector<std::pair<const Tensor*, std::int64_t>> sources;
    Arrays numbers;
    for (const Tensor& input : node->inputs) {
      if (node->op == Op::gather && !numbers.empty()) {
        numbers.push_back(array_of(node_of(input)));
        continue;
      }
      numbers.push_back(Array::empty(int64, value_of(input.shape(), {})));
      for (std::int64_t i = 0; i < numbers.back().size(); ++i) {
        numbers.back().values<std::int64_t>()[i] = std::ssize(sources);
        sources.emplace_back(&input, i);
      }
    }
    Attributes attributes = node->attributes;
    attributes.scalar = nullptr;
    SizeMap none;
    const NodePtr on_numbers =
        new_node(*node->primitive, node->inputs, attributes, {{int64, node->types[0].shape}});
    const Array origins = node->primitive->evaluate({*on_numbers, numbers, none})[0];
    Tensors results;
    for (const std::int64_t origin : origins.values<std::int64_t>()) {
      const auto [input, position] = sources[origin];
      Tensor value = element(*input, position);
      if (adds && input != node->inputs.data()) {
        const Tensor base = element(node->inputs[0], std::ssize(results));
        value = is_filled_with(base, 0) ? value : apply(kAdd, {base, value}, value.dtype());
      } else if (adds && is_filled_with(value, 0)) {
        value = absent_.like(type_of(value));
      }
      results.push_back(value);
    }
    return results;
  }

  /// Pairwise, for short dependency chains and small rounding errors.
  Tensor combine(const ScalarOp& op, Tensors terms) {
    while (terms.size() > 1) {
      Tensors sums;
      for (std::size_t i = 0; i < terms.size(); i += 2) {
        sums.push_back(i + 1 < terms.size() ? apply(op, {terms[i], terms[i + 1]}, terms[i].dtype())
                                            : terms[i]);
      }
      terms = std::move(sums);
    }
    return terms[0];
  }

  Tensor apply(const ScalarOp& op, const Tensors& operands, DType dtype) {
    if (Tensor simpler = absent_.drop(op, operands); simpler.defined())
      return op_of(simpler) == Op::map ? unique(simpler) : simpler;
    if (std::ranges::all_of(operands,
                            [](const Tensor& operand) { return op_of(operand) == Op::constant; })) {
      std::array<runtime::Number, 3> values;
      std::ranges::transform(operands, values.begin(), [](const Tensor& operand) {
        return runtime::load(array_of(node_of(operand)), 0);
      });
      return unique(literal(evaluate(op, values, operands.back().dtype(), dtype), dtype));
    }
    --budget_;
    return unique(&op == &kCast ? cast(operands[0], dtype) : map(op, operands));
  }

  Tensor unique(const Tensor& scalar) { return output_of(table_.unique(pointer_of(scalar))); }

  Tensor element(const Tensor& tensor, std::int64_t position) {
    if (const Tensors* known = elements_.find(tensor)) return (*known)[position];
    const Node& node = node_of(tensor);
    if (node.op == Op::constant) {
      const runtime::Number number = runtime::load(array_of(node), position);
      const Tensor value = unique(literal(number, tensor.dtype()));
      const bool is_absent =
          tensor.ndim() > 0 && is_filled_with(value, 0) && !std::signbit(number.real);
      return is_absent ? absent_.like(type_of(value)) : value;
    }
    if (node.op == Op::broadcast && is_static(node.inputs[0].shape()))
      return elements_of(tensor)[position];
    const Tensor source = wholes_(tensor);
    Region region = Region::whole(Shape(tensor.ndim(), 1));
    for (int axis = tensor.ndim(); axis-- > 0; position /= tensor.shape()[axis].value()) {
      region.starts[axis] = position % tensor.shape()[axis].value();
    }
    const Tensor picked = slice(source, region);
    const Tensor one = picked.is(source) ? source : unique(picked);
    return one.ndim() == 0 ? one : unique(reshape(one, {}));
  }

  const Tensors& elements_of(const Tensor& tensor) {
    if (const Tensors* known = elements_.find(tensor)) return *known;
    Tensors elements;
    if (op_of(tensor) == Op::broadcast) {
      elements = moved(pointer_of(tensor), {});
    } else {
      for (std::int64_t i = 0; i < count_of(tensor.shape()); ++i)
        elements.push_back(element(tensor, i));
    }
    return elements_[tensor] = std::move(elements);
  }

  Tensors whole(const Tensors& tensors) {
    for (const Tensor& tensor : tensors) {
      if (wholes_.has(tensor) || !split_.contains(tensor)) continue;
      const Node& node = node_of(tensor);
      const OriginScope scope(node.origin);
      const bool is_view_of_whole =
          node.op == Op::broadcast || (is_view(node.op) && !split_.contains(node.inputs[0]));
      wholes_.set(tensor, is_view_of_whole
                              ? output_of(with_inputs(pointer_of(tensor), whole(node.inputs)))
                              : pack(elements_.at(tensor), tensor.shape()));
    }
    return wholes_(tensors);
  }

  /// A long run of one scalar, as of zeros, is one piece.
  static Tensor pack(const Tensors& elements, const Shape& shape) {
    constexpr std::ptrdiff_t kShortestRun = 16;
    Tensors pieces;
    for (auto next = elements.begin(); next != elements.end();) {
      const auto differs = [&](const Tensor& other) { return !other.is(*next); };
      const std::ptrdiff_t run = std::find_if(next, elements.end(), differs) - next;
      if (run == std::ssize(elements)) return broadcast(*next, shape);
      pieces.push_back(run < kShortestRun ? reshape(*next, {1}) : broadcast(*next, {run}));
      next += run < kShortestRun ? 1 : run;
    }
    return reshape(concatenate(pieces, 0), shape);
  }

  /// By tensor of the old graph.
  TensorMap<Tensors> elements_;
  TensorSet split_;
  Images wholes_;
  NodeTable table_;
  AbsentTerms absent_;
  bool splits_sparse_;
  std::int64_t budget_;
};

/// A Jacobian's directions are best as the lanes of vectors, unless it is so sparse that dropping
/// its zeros one by one saves more.
Graph scalarize_body(const Graph& body) {
  const Graph unrolled = unroll_picked_axes(body);
  Graph dense = Scalarizer(false, kBudget).run(unrolled);
  const auto is_sparse_constant = [](const NodePtr& node) {
    return node->op == Op::constant && array_of(*node).size() > 1 && is_sparse(array_of(*node));
  };
  if (same_tensors(unrolled.outputs, body.outputs) &&
      std::ranges::none_of(topological_order(body), is_sparse_constant))
    return dense;
  const std::int64_t time = time_of(dense);
  Graph sparse = Scalarizer(true, std::min(kBudget, time)).run(body);

  return time_of(sparse) < time ? sparse : dense;
}

std::int64_t nodes_in(const Graph& graph) {
  return std::ranges::distance(topological_order(graph));
}

/// Whether the graph does much with small matrices, or with vectors made of scalars.
bool is_worth_dissolving(const Graph& body, const Graph& scalarized) {
  constexpr std::int64_t kLeastWork = 100;
  constexpr std::int64_t kWorkOfProduct = 25;
  std::int64_t work = 0;
  const bool is_assembled = !is_same(scalarized, body);
  if (!is_assembled && !has_any(body, {Op::contract})) return false;
  for (const NodePtr& node : topological_order(scalarized)) {
    if (is_assembled && node->op == Op::map && node->types[0].shape.empty()) ++work;
    if (node->op == Op::contract && count_of({terms_of(*node)}) <= 2 * kMostElements)
      work += kWorkOfProduct;
  }
  return work >= kLeastWork;
}

/// Dissolving all small tensors must be clearly faster, and not take much longer to compile.
Graph best_body(const Graph& body) {
  constexpr std::int64_t kNodesToSpare = 4000;
  Graph best = scalarize_body(body);
  if (!is_worth_dissolving(body, best) || nodes_in(body) > kBudget) return best;
  const std::int64_t nodes = nodes_in(best);
  std::int64_t least = time_of(best) * 9 / 10;
  for (const bool has_lanes : {false, true}) {
    const std::optional<Graph> candidate = dissolve(body, has_lanes, 2 * std::min(least, kBudget));
    if (!candidate || time_of(*candidate) >= least || nodes_in(*candidate) > nodes + kNodesToSpare)
      continue;
    note_rewrite("dissolve");
    best = *candidate;
    least = time_of(best);
  }
  return best;
}

}  // namespace

Graph scalarize(const Graph& graph) { return apply_deeply(graph, best_body); }

}  // namespace croton::passes
