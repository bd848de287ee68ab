// Runs a graph on sets of columns in place of numbers.

#include "sparse/dependence.hpp"

#include "control/control.hpp"
#include "interpreter/interpreter.hpp"
#include "ir/rewrite.hpp"
#include "ir/verify.hpp"
#include "program/program.hpp"
#include "routines/routine.hpp"
#include "sparse/column_sets.hpp"
#include "values/extents.hpp"

namespace croton::sparse {

using namespace ir;

Array value_now(const Tensor& x) {
  SizeMap none;
  return Interpreter({.outputs = {x}}).run({}, none)[0];
}

Tensor positions(const Shape& shape) { return reshape(iota({product(shape)}), shape); }

Tensor on_integers(const Node& node, const Tensors& inputs) {
  return output_of(
      new_node(*node.primitive, inputs, node.attributes, {{int64, node.types[0].shape}}));
}

namespace {

using Id = ColumnSets::Id;
using runtime::Extents;
using runtime::Odometer;

/// What is known of a tensor.
struct Reach {
  /// The set of each element. With no axes, one set serves for them all.
  Array sets;
  /// If it follows from constants, as indices and masks often do.
  std::optional<Array> value;
};
using Reaches = std::vector<Reach>;

std::span<Id> ids_of(const Array& sets) { return sets.values<Id>(); }

Array all_equal(Id set, const Shape& shape = {}) {
  const Array sets = Array::empty(int64, value_of(shape, {}));
  std::ranges::fill(ids_of(sets), set);
  return sets;
}

Reach known(const Array& value) {
  const Array sets = Array::empty(int64, value.shape());
  for (std::int64_t i = 0; i < value.size(); ++i) {
    const runtime::Number number = runtime::load(value, i);
    const bool is_zero = is_floating(value.dtype()) ? number.real == 0 : number.integer == 0;
    ids_of(sets)[i] = is_zero ? ColumnSets::kZero : ColumnSets::kNoColumns;
  }
  return {sets, value};
}

/// The sets of all the elements, as a tensor that core nodes can move about.
Tensor spread_out(const Reach& reach, const Shape& shape) {
  const Tensor sets = constant_node(reach.sets);
  return sets.ndim() == 0 ? broadcast(sets, shape) : sets;
}

Reach row_of(const Reach& stack, const Shape& shape, std::int64_t row) {
  const auto cut = [&](const Tensor& all) {
    return value_now(reshape(slice(all, Region::along(shape, 0, row, 1)), part(shape, 1)));
  };
  if (stack.value) return known(cut(constant_node(*stack.value)));
  return stack.sets.ndim() == 0 ? stack : Reach{cut(constant_node(stack.sets))};
}

bool has_static_sizes(const Node& node) {
  const auto is_fixed = [](const Type& type) { return is_static(type.shape); };
  return is_static(sizes_of(node)) &&
         std::ranges::all_of(joined(types_of(node.inputs), node.types), is_fixed);
}

class Propagation {
 public:
  Reaches run(const Graph& graph, const Reaches& arguments) {
    TensorMap<Reach> reaches;
    TensorMap<int> uses = count_uses(graph);
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) reaches[graph.inputs[i]] = arguments[i];
    const auto taken = [&](const Tensors& tensors) {
      Reaches found;
      for (const Tensor& x : tensors)
        found.push_back(--uses[x] > 0 ? reaches.at(x) : std::move(reaches.at(x)));
      return found;
    };
    for (const NodePtr& node : topological_order(graph.outputs)) {
      if (reaches.contains({*node, 0})) continue;
      Reaches results = through(*node, taken(node->inputs));
      for (const int i : axis_range(static_cast<int>(results.size()))) {
        const bool has_no_derivative = !is_floating(node->types[i].dtype) && !results[i].value;
        reaches[{*node, i}] =
            has_no_derivative ? Reach{all_equal(ColumnSets::kNoColumns)} : results[i];
      }
    }
    return taken(graph.outputs);
  }

  ColumnSets sets;

 private:
  Reaches through(const Node& node, const Reaches& in) {
    if (node.op == Op::constant) return {known(array_of(node))};
    if (node.op == Op::cond) return through_branches(node, in);
    if (node.op == Op::scan && has_static_sizes(node)) return through_steps(node, in);
    if (is_control_flow(node.op)) return through_any_steps(node, in);
    if (node.op == Op::read) return {in[0]};
    if (!has_static_sizes(node)) return everywhere(node, in);
    if (const std::optional<Array> value = folded(node, in)) return {known(*value)};
    const auto is_plain = [](const Reach& reach) {
      return reach.sets.ndim() == 0 && ids_of(reach.sets)[0] == ColumnSets::kNoColumns;
    };
    if (std::ranges::all_of(in, is_plain)) return everywhere(node, in);
    Tensors given;
    for (std::size_t i = 0; i < in.size(); ++i)
      given.push_back(spread_out(in[i], node.inputs[i].shape()));
    if (is_view(node.op) || node.op == Op::concatenate)
      return {{value_now(on_integers(node, given))}};
    switch (node.op) {
      case Op::map: return {{through_map(node, in)}};
      case Op::reduce: return {{united_along(given[0], axes_of(node))}};
      case Op::contract: return {{through_product(node, value_now(given[0]), value_now(given[1]))}};
      case Op::insert:
        return {{placed(given[0], given[1], slice(positions(given[0].shape()), region_of(node)),
                        node.attributes.scalar == nullptr)}};
      case Op::gather:
      case Op::scatter: return {{through_indexing(node, in, given)}};
      case Op::routine: return through_routine(node, given);
      default: return everywhere(node, in);
    }
  }

  static std::optional<Array> folded(const Node& node, const Reaches& in) {
    constexpr std::int64_t kMostElements = 1 << 22;
    const bool is_cheap = node.op == Op::size || node.op == Op::iota ||
                          (node.op >= Op::map && node.op <= Op::scatter && node.op != Op::contract);
    if (!is_cheap || product(node.types[0].shape).value() > kMostElements) return std::nullopt;
    Arrays values;
    for (const Reach& reach : in) {
      if (!reach.value) return std::nullopt;
      values.push_back(*reach.value);
    }
    SizeMap none;
    try {
      return node.primitive->evaluate({node, values, none})[0];
    } catch (const IndexError&) {
      return std::nullopt;  // Its branch may never be taken.
    }
  }

  Id all_of(const Array& array) { return sets.unite({ids_of(array).begin(), ids_of(array).end()}); }

  /// Any element of an input may reach any of a result.
  Reaches everywhere(const Node& node, const Reaches& in) {
    Id all = ColumnSets::kNoColumns;
    for (const Reach& reach : in) all = sets.unite(all, all_of(reach.sets));
    return Reaches(node.types.size(), {all_equal(all)});
  }

  /// Element by element. Either may be one set for all.
  static Array combined(const Array& a, const Array& b, const auto& combine) {
    const Array result = Array::empty(int64, a.ndim() > 0 ? a.shape() : b.shape());
    for (std::int64_t i = 0; i < result.size(); ++i)
      ids_of(result)[i] = combine(ids_of(a)[a.ndim() > 0 ? i : 0], ids_of(b)[b.ndim() > 0 ? i : 0]);
    return result;
  }

  Array either(const Array& a, const Array& b) {
    return combined(a, b, [&](Id x, Id y) { return sets.unite(x, y); });
  }

  Array both(const Array& a, const Array& b) {
    return combined(a, b, [&](Id x, Id y) { return sets.of_product(x, y); });
  }

  Array through_map(const Node& node, const Reaches& in) {
    const ScalarOp* op = node.attributes.scalar;
    const auto opposite = [](Id test, Id set) {
      return test == ColumnSets::kZero ? set : ColumnSets::kZero;
    };
    if (op == &kWhere) {
      return either(both(in[0].sets, in[1].sets),
                    in[0].value ? combined(in[0].sets, in[2].sets, opposite) : in[2].sets);
    }
    if (is_product(op, node.types[0].dtype)) return both(in[0].sets, in[1].sets);
    const Array any = all_equal(ColumnSets::kNoColumns);
    if (op->name == "divide") return both(in[0].sets, either(in[1].sets, any));
    const bool keeps_zeros = op == &kAdd || op == &kSubtract || op == &kNegative || op == &kCast;
    Array result = keeps_zeros ? all_equal(ColumnSets::kZero) : any;
    for (const Reach& reach : in) result = either(result, reach.sets);
    return result;
  }

  /// Drops the axes.
  Array united_along(const Tensor& given, const std::vector<int>& axes) {
    const std::vector<int> kept = other_axes(axes, given.ndim());
    const Array terms = value_now(permute(given, joined(kept, axes)));
    const std::int64_t count = product(picked(given.shape(), axes)).value();
    const Array result = all_equal(ColumnSets::kNoColumns, picked(given.shape(), kept));
    for (std::int64_t i = 0; count > 0 && i < result.size(); ++i) {
      const std::span<Id> run = ids_of(terms).subspan(i * count, count);
      ids_of(result)[i] = sets.unite({run.begin(), run.end()});
    }
    return result;
  }

  Array through_product(const Node& node, const Array& a, const Array& b) {
    const Labels labels = labels_of(node);
    std::vector<int> summed = labels.a;
    std::erase_if(summed, [&](int label) { return contains(labels.result, label); });
    const auto strides = [](const Array& array, const std::vector<int>& own,
                            const std::vector<int>& along) {
      const Extents dense = runtime::dense_strides(array.shape());
      Extents found;
      for (const int label : along)
        found.push_back(contains(own, label) ? dense[positions_in(own, {label})[0]] : 0);
      return found;
    };
    const Extents a_outer = strides(a, labels.a, labels.result),
                  a_inner = strides(a, labels.a, summed);
    const Extents b_outer = strides(b, labels.b, labels.result),
                  b_inner = strides(b, labels.b, summed);
    const Array result = all_equal(ColumnSets::kZero, node.types[0].shape);
    const Extents depths = picked(a.shape(), positions_in(labels.a, summed));
    for (Odometer at(result.shape()); !at.done(); at.advance()) {
      std::vector<Id> terms;
      for (Odometer term(depths); !term.done(); term.advance()) {
        terms.push_back(sets.of_product(ids_of(a)[at.offset(a_outer) + term.offset(a_inner)],
                                        ids_of(b)[at.offset(b_outer) + term.offset(b_inner)]));
      }
      ids_of(result)[at.position()] = sets.unite(std::move(terms));
    }
    return result;
  }

  Array placed(const Tensor& base, const Tensor& values, const Tensor& places, bool overwrites) {
    const Array result = value_now(base).copy();
    const Array from = value_now(values), to = value_now(places);
    for (std::int64_t i = 0; i < from.size(); ++i) {
      Id& target = ids_of(result)[ids_of(to)[i]];
      target = overwrites ? ids_of(from)[i] : sets.unite(target, ids_of(from)[i]);
    }
    return result;
  }

  /// An index that is not known may be any, so the places along its axis count as one.
  Array through_indexing(const Node& node, const Reaches& in, const Tensors& given) {
    const int first = node.op == Op::gather ? 1 : 2;
    const Shape& shape = given[0].shape();
    Shape merged = shape;
    std::vector<int> unknown;
    Tensors indices;
    for (const int axis : axis_range(static_cast<int>(in.size()) - first)) {
      const std::optional<Array>& index = in[first + axis].value;
      indices.push_back(index ? constant_node(*index) : zeros_of(type_of(node.inputs[first])));
      if (index) continue;
      unknown.push_back(axis);
      merged[axis] = 1;
    }
    if (node.op == Op::gather)
      return value_now(
          gather(reshape(constant_node(united_along(given[0], unknown)), merged), indices));
    const Tensor places = gather(positions(merged), indices);
    if (unknown.empty())
      return placed(given[0], given[1], places, node.attributes.scalar == nullptr);
    const Tensor added = constant_node(placed(zeros_of({int64, merged}), given[1], places, false));
    const Shape rest = picked(shape, other_axes(unknown, given[0].ndim()));
    return either(in[0].sets, value_now(spread(reshape(added, rest), shape, unknown)));
  }

  /// The items of a batch stay apart.
  Reaches through_routine(const Node& node, const Tensors& given) {
    const int rank = routines::batch_rank_of(node);
    Array items = all_equal(ColumnSets::kNoColumns, part(given[0].shape(), 0, rank));
    for (const Tensor& input : given)
      items = either(items, united_along(input, axis_range(rank, input.ndim())));
    Reaches results;
    for (const Type& type : node.types)
      results.push_back({value_now(broadcast(constant_node(items), type.shape, axis_range(rank)))});
    return results;
  }

  Reaches through_branches(const Node& node, const Reaches& in) {
    const auto branch = [&](bool test) {
      return run(node.attributes.bodies[test ? 0 : 1], part(in, 1));
    };
    if (const std::optional<Array>& test = in[0].value) return branch(test->values<bool>()[0]);
    Reaches results = branch(true);
    const Reaches others = branch(false);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = {either(results[i].sets, others[i].sets)};
    return results;
  }

  Reaches through_steps(const Node& node, const Reaches& in) {
    const Loop& loop = loop_of(node);
    const std::int64_t length = loop.length.value();
    Reaches arguments = in;
    Reaches stacks;
    for (const Type& type : part(node.types, loop.carries))
      stacks.push_back({all_equal(ColumnSets::kZero, type.shape)});
    for (std::int64_t step = 0; step < length; ++step) {
      const std::int64_t row = loop.reverse ? length - 1 - step : step;
      for (int i = loop.carries; i < loop.first_captured(); ++i)
        arguments[i] = row_of(in[i], node.inputs[i].shape(), row);
      const Reaches results = run(node.attributes.bodies[0], arguments);
      std::copy_n(results.begin(), loop.carries, arguments.begin());
      for (std::size_t i = loop.carries; i < results.size(); ++i) {
        const Array own = value_now(spread_out(results[i], part(node.types[i].shape, 1)));
        std::ranges::copy(ids_of(own),
                          ids_of(stacks[i - loop.carries].sets).begin() + row * own.size());
      }
    }
    return joined(part(arguments, 0, loop.carries), stacks);
  }

  /// The carries take in what each step makes of them, until they no longer grow.
  Reaches through_any_steps(const Node& node, const Reaches& in) {
    const bool is_scan = node.op == Op::scan;
    const std::size_t carries = is_scan ? loop_of(node).carries : node.types.size();
    const std::size_t varying = is_scan ? loop_of(node).first_captured() : carries;
    Reaches arguments = in;
    for (std::size_t i = 0; i < varying; ++i)
      arguments[i] = {i < carries ? in[i].sets : all_equal(all_of(in[i].sets))};
    for (;;) {
      Reaches results = run(node.attributes.bodies.back(), arguments);
      bool has_grown = false;
      for (std::size_t i = 0; i < results.size(); ++i) {
        results[i] = {i < carries ? either(results[i].sets, arguments[i].sets)
                                  : all_equal(all_of(results[i].sets))};
        if (i >= carries) continue;
        has_grown =
            has_grown || !std::ranges::equal(ids_of(results[i].sets), ids_of(arguments[i].sets));
        arguments[i] = results[i];
      }
      if (!has_grown) return results;
    }
  }
};

}  // namespace

std::vector<Integers> columns_reaching(const Graph& linear, const Arrays& columns) {
  Propagation propagation;
  Reaches arguments;
  for (const Array& own : columns) {
    arguments.push_back({own.copy()});
    for (Id& set : ids_of(arguments.back().sets))
      set = propagation.sets.only(static_cast<std::int32_t>(set));
  }
  const Reach reach = propagation.run(to_core(linear), arguments)[0];
  const Array sets = value_now(spread_out(reach, linear.outputs[0].shape()));
  std::vector<Integers> rows;
  for (const Id set : ids_of(sets)) rows.push_back(propagation.sets.columns(set));
  return rows;
}

}  // namespace croton::sparse
