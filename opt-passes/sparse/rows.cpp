// A table's gradient is zero in all but a few rows. So an elementwise function of it is known from
// those rows and from one number, and an update needs to touch only them.

#include "control/buffers.hpp"
#include "control/control.hpp"
#include "croton/operators.hpp"
#include "ir/build.hpp"
#include "passes.hpp"
#include "rules/rewrite_log.hpp"

namespace croton::passes {

using namespace ir;

namespace {

/// Bounds the recursion, and the work for each output.
constexpr std::size_t kMostNodes = 64;

/// Rows that are added at their indices. Each tensor has one axis for them.
struct Term {
  Tensors indices;
  Tensor rows;

  /// Its indices may have any number of axes.
  static Term of(Tensors indices, const Tensor& rows, const Shape& table) {
    const Size count = indices[0].size();
    for (Tensor& index : indices) index = reshape(index, {count});
    return {indices, reshape(rows, joined({count}, part(table, indices.size())))};
  }

  static Term of(const Node& insertion) {
    const Region region = region_of(insertion);
    const Shape& table = insertion.types[0].shape;
    std::size_t depth = table.size();
    while (depth > 1 && region.shape[depth - 1] == table[depth - 1] && region.steps[depth - 1] == 1)
      --depth;
    Tensors indices;
    for (const int axis : axis_range(static_cast<int>(depth)))
      indices.push_back(iota(part(region.shape, 0, depth), axis) * region.steps[axis] +
                        region.starts[axis]);
    return of(indices, insertion.inputs[1], table);
  }

  /// With so many indices, and so more and shorter rows.
  Term deepened(std::size_t depth, const Shape& table) const {
    const Shape shape = part(rows.shape(), 0, 1 + depth - indices.size());
    Tensors all;
    for (const Tensor& index : indices) all.push_back(broadcast(index, shape, {0}));
    for (const int axis : axis_range(1, static_cast<int>(shape.size())))
      all.push_back(iota(shape, axis));
    return of(all, rows, table);
  }
};
using Terms = std::vector<Term>;

/// The additions that lead to `x`. It becomes what they begin from.
Terms additions_to(Tensor& x) {
  Terms terms;
  while (terms.size() < kMostNodes) {
    const Node& node = node_of(x);
    if (node.op == Op::scatter && node.attributes.scalar == &kAdd) {
      terms.push_back(Term::of(part(node.inputs, 2), node.inputs[1], x.shape()));
      x = Tensor(node.inputs[0]);
      continue;
    }
    if (node.op == Op::insert && node.attributes.scalar == &kAdd && is_small_write(node)) {
      terms.push_back(Term::of(node));
      x = Tensor(node.inputs[0]);
      continue;
    }
    // A loop that only adds rows can stack them instead.
    const int carry = index_of(x);
    if (node.op != Op::scan || carry >= loop_of(node).carries) break;
    Graph body = node.attributes.bodies[0];
    Tensor start = body.outputs[carry];
    const Terms inner = additions_to(start);
    const auto is_measured = [](const Term& term) { return depends_on_data(term.rows.shape()); };
    if (!start.is(body.inputs[carry]) || std::ranges::any_of(inner, is_measured)) break;
    for (const Term& term : inner)
      body.outputs = joined(joined(body.outputs, term.indices), {term.rows});
    const Tensors stacks = scan_node(loop_of(node), body, node.inputs);
    std::size_t next = node.types.size();
    for (const Term& term : inner) {
      const std::size_t rows = next + term.indices.size();
      terms.push_back(Term::of(part(stacks, next, rows), stacks[rows], x.shape()));
      next = rows + 1;
    }
    x = Tensor(node.inputs[carry]);
  }
  return terms;
}

/// A tensor that is one number everywhere but at a few indices.
class Sparse {
 public:
  /// Nothing unless `x` is computed elementwise from such sums and from scalars.
  static std::optional<Sparse> of(const Tensor& x) {
    Sparse sparse;
    if (!is_large(x.shape()) || !node_of(x).below.meets({Op::scatter, Op::insert}) ||
        !sparse.collect(x) || sparse.sums_.empty())
      return std::nullopt;
    std::size_t depth = 0;
    for (const auto& [sum, terms] : sparse.sums_) {
      for (const Term& term : terms) depth = std::max(depth, term.indices.size());
    }
    Terms all;
    for (auto& [sum, terms] : sparse.sums_) {
      for (Term& term : terms) all.push_back(term = term.deepened(depth, x.shape()));
    }
    for (std::size_t axis = 0; axis < depth; ++axis) {
      Tensors pieces;
      for (const Term& term : all) pieces.push_back(term.indices[axis]);
      sparse.indices.push_back(concatenate(pieces, 0));
    }
    const Shape shape = joined(sparse.indices[0].shape(), part(x.shape(), depth));
    if (!is_small_part(joined(shape, {2}), x.shape())) return std::nullopt;
    sparse.rows = sparse.evaluate(x, shape, [&](const Tensor& sum) { return sparse.totals(sum); });
    sparse.rest =
        sparse.evaluate(x, {}, [](const Tensor& sum) { return zeros_of({sum.dtype(), {}}); });
    return sparse;
  }

  Tensors indices;
  /// The tensor at those indices, which may repeat.
  Tensor rows;
  /// A scalar.
  Tensor rest;

 private:
  static bool is_scalar(const Tensor& x) {
    return op_of(x) == Op::broadcast && node_of(x).inputs[0].ndim() == 0;
  }

  bool collect(const Tensor& x) {
    if (is_scalar(x) || !seen_.insert(x)) return true;
    if (++count_ > kMostNodes) return false;
    if (op_of(x) == Op::map)
      return std::ranges::all_of(node_of(x).inputs,
                                 [&](const Tensor& input) { return collect(input); });
    Tensor start = x;
    sums_.emplace_back(x, additions_to(start));
    return !sums_.back().second.empty() && is_filled_with(start, 0);
  }

  Tensor totals(const Tensor& wanted) const {
    Tensors pieces;
    for (const auto& [sum, terms] : sums_) {
      for (const Term& term : terms)
        pieces.push_back(sum.is(wanted) ? term.rows
                                        : zeros_of({wanted.dtype(), term.rows.shape()}));
    }
    return totals_by_place(wanted.shape(), concatenate(pieces, 0), indices);
  }

  /// The same function on tensors of another shape.
  Tensor evaluate(const Tensor& x, const Shape& shape,
                  const std::function<Tensor(const Tensor&)>& of_sum) const {
    Images images;
    const auto is_leaf = [](const Node& node) { return node.op != Op::map; };
    for (const auto& [sum, terms] : sums_) images.set(sum, of_sum(sum));
    for (const NodePtr& node : topological_order({x}, is_leaf)) {
      const Tensor old = output_of(node);
      if (is_scalar(old)) images.set(old, broadcast(node->inputs[0], shape));
      if (node->op == Op::map)
        images.set(old, output_of(new_node(*node->primitive, images(node->inputs), node->attributes,
                                           {{old.dtype(), shape}})));
    }
    return images(x);
  }

  std::vector<std::pair<Tensor, Terms>> sums_;
  TensorSet seen_;
  std::size_t count_ = 0;
};

class RowUpdater {
 public:
  explicit RowUpdater(bool may_branch) : may_branch_(may_branch) {}

  Graph run(const Graph& graph) {
    // Only a new version of an input can lie where that does, and so gain.
    Versions versions;
    for (Tensor x : graph.outputs) {
      const Tensor output = x;
      while (const std::optional<int> side = sparse_side(node_of(x))) {
        updates_[&node_of(x)] = *side;
        x = Tensor(node_of(x).inputs[1 - *side]);
      }
      if (op_of(versions.first(x)) == Op::input && !x.is(output)) tables_.push_back(x.shape());
    }
    if (tables_.empty()) return graph;
    return rewrite(graph, [&](const NodePtr& node, const NodePtr& original) -> Tensors {
      if (node->inputs.empty() || !contains(tables_, node->inputs[0].shape())) return {};
      const int* side = updates_.find(original.get());
      Tensor result = side != nullptr ? updated(*node, *side) : Tensor();
      if (node->op == Op::reduce) result = reduced(*node);
      return noted("update-rows", result).defined() ? Tensors{result} : Tensors();
    });
  }

 private:
  static std::optional<int> sparse_side(const Node& node) {
    const ScalarOp* op = node.op == Op::map ? node.attributes.scalar : nullptr;
    if ((op == &kAdd || op == &kSubtract) && Sparse::of(node.inputs[1])) return 1;
    return op == &kAdd && Sparse::of(node.inputs[0]) ? std::optional(0) : std::nullopt;
  }

  Tensor updated(const Node& node, int side) const {
    const std::optional<Sparse> step = Sparse::of(node.inputs[side]);
    if (!step) return {};
    const ScalarOp& op = *node.attributes.scalar;
    const Tensor& table = node.inputs[1 - side];
    const Tensor rest = simplify({.outputs = {step->rest}}).outputs[0];
    Tensor others = table;
    if (!is_filled_with(rest, 0)) {
      if (uniform_value(rest) || !may_branch_) return {};
      // An infinite or NaN rate reaches every row.
      const Tensor is_zero = map(scalar_op("equal"), {step->rest, zeros_of(type_of(rest))});
      others = cond_nodes(is_zero, [&] {
        return std::vector<Tensors>{{table},
                                    {map(op, {table, broadcast(step->rest, table.shape())})}};
      })[0];
    }
    return scatter(others, map(op, {gather(table, step->indices), step->rows}), step->indices);
  }

  /// As in the norm by which a gradient is clipped.
  static Tensor reduced(const Node& node) {
    const Tensor& x = node.inputs[0];
    const ScalarOp& op = *node.attributes.scalar;
    const auto sparse = node.types[0].shape.empty() && &op != &kMultiply && x.dtype() != bool_
                            ? Sparse::of(x)
                            : std::nullopt;
    if (!sparse) return {};
    const Shape& shape = sparse->rows.shape();
    const Tensor is_last =
        map(scalar_op("equal"), {last_at_same_place(x.shape(), sparse->indices), iota({shape[0]})});
    const Tensor counts = broadcast(is_last, shape, {0});
    const Tensor none = literal(identity_of(op, x.dtype()), x.dtype());
    const auto over_rows = [&](const ScalarOp& each, const Tensor& terms) {
      return reduce(each, terms, axis_range(terms.ndim()));
    };
    const Tensor others =
        map(kSubtract, {size_value(x.size()), over_rows(kAdd, cast(counts, int64))});
    const Tensor rest =
        &op == &kAdd ? map(kMultiply, {sparse->rest, cast(others, x.dtype())}) : sparse->rest;
    return map(op, {over_rows(op, map(kWhere, {counts, sparse->rows, broadcast(none, shape)})),
                    map(kWhere, {cast(others, bool_), rest, none})});
  }

  bool may_branch_;
  NodeMap<int> updates_;
  std::vector<Shape> tables_;
};

Graph with_row_updates(const Graph& graph, bool may_branch) {
  const Graph result = apply_where({Op::scatter, Op::insert}, graph, [&](const Graph& body) {
    return RowUpdater(may_branch).run(body);
  });
  return is_same(result, graph) ? graph : prune_bodies(merge_duplicates(simplify(result)));
}

}  // namespace

Graph update_rows(const Graph& graph) { return with_row_updates(graph, true); }

Graph update_rows_for_gpu(const Graph& graph) { return with_row_updates(graph, false); }

}  // namespace croton::passes
