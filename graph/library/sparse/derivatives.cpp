// Sparse Jacobians: the pattern from the graph, and the values from a few directional derivatives.

#include <map>
#include <numeric>

#include "control/control.hpp"
#include "croton/operators.hpp"
#include "ir/coerce.hpp"
#include "ir/rewrite.hpp"
#include "sparse/colouring.hpp"
#include "sparse/dependence.hpp"
#include "sparse/pattern.hpp"
#include "transforms/batching.hpp"

namespace croton::sparse {
namespace {

using namespace ir;

int longest_axis(const Shape& shape) {
  return static_cast<int>(std::ranges::max_element(shape, {}, &Size::value) - shape.begin());
}

/// The slices, reshapes and transposes of `seed` that `tangent` does anything else with.
Tensors views_in_use(const Tensor& tangent, const Tensor& seed) {
  TensorSet views = set_of({seed});
  TensorSet listed;
  Tensors used;
  const auto use = [&](const Tensor& x) {
    if (views.contains(x) && listed.insert(x)) used.push_back(x);
  };
  for (const NodePtr& node : nodes_since(node_of(seed).serial, {tangent})) {
    const bool selects =
        node->op == Op::slice || node->op == Op::reshape || node->op == Op::permute;
    if (selects && views.contains(node->inputs[0]) && is_static(sizes_of(*node)) &&
        is_static(node->types[0].shape))
      views.insert(output_of(node));
    else
      std::ranges::for_each(node->inputs, use);
  }
  use(tangent);
  return used;
}

/// A unit direction for each colour, in a new first axis. `colours` broadcasts to `shape`.
Tensor seeds_for(const Array& colours, std::int32_t count, DType dtype, const Shape& shape) {
  constexpr std::int64_t kMostFolded = 4096;
  const Tensor given = as_index(constant_node(colours));
  const Shape all = joined({count}, given.shape());
  const Tensor seeds =
      cast(iota(all, 0) == broadcast(given, all, axis_range(1, given.ndim() + 1)), dtype);
  // As constants, their zeros fold away.
  const bool is_folded = seeds.size().value() <= kMostFolded && !runtime::is_half(dtype);
  return stretch(is_folded ? constant_node(value_now(seeds)) : seeds, joined({count}, shape));
}

/// An entry of the matrix, and where it stands among the directional derivatives.
struct Entry {
  std::int32_t column;
  std::int32_t row;
  std::int64_t place;
  auto operator<=>(const Entry&) const = default;
};

struct Compressed {
  /// A vector.
  Tensor values;
  std::vector<Entry> entries;
};

/// A directional derivative in which each view of the direction has a seed of its own.
///
/// A *strip* of a view runs along its longest axis, and holds, say, one variable of every stage.
/// Each distinct strip has columns of its own, called *copies*. So a variable that two stages read
/// is two copies, and all stages can be coloured alike.
class Forward {
 public:
  Forward(const Tensor& y, const Tensor& x, GradOptions options)
      : seed_(placeholder(type_of(x))),
        tangent_(jvp(y, x, seed_, options)),
        views_(views_in_use(tangent_, seed_)) {
    for (const Tensor& view : views_) copies_.push_back(number_copies(view));
    const Tensors inputs = placeholders(types_of(views_));
    rows_ = columns_reaching({inputs, along(inputs)}, copies_);
  }

  /// The matrix's columns in each row.
  std::vector<Integers> pattern() const {
    std::vector<Integers> rows = rows_;
    for (Integers& row : rows) {
      for (std::int32_t& copy : row) copy = originals_[copy];
      std::ranges::sort(row);
      row.erase(std::ranges::unique(row).begin(), row.end());
    }
    return rows;
  }

  /// Of the rows that `pattern` has not left empty.
  Compressed derivatives(const std::vector<Integers>& pattern) const {
    std::vector<Integers> rows = rows_;
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i].resize(pattern[i].empty() ? 0 : rows[i].size());
    Colouring colouring = colour_columns(rows, strips_);
    // Where the views overlap at random, copies only multiply the colours.
    if (const Colouring plain = colour_singly(pattern, seed_.size().value());
        2 * colouring.count > 3 * plain.count)
      colouring = {picked(plain.colours, originals_), plain.count};
    if (colouring.count == 0) return {zeros_of({seed_.dtype(), {0}}), {}};
    Tensors seeds;
    for (std::size_t i = 0; i < views_.size(); ++i) seeds.push_back(seeds_of_view(i, colouring));
    const Tensor all = batch_call([&](const Tensors& each) { return along(each); }, seeds,
                                  types_of(views_), colouring.count, true)[0];
    Compressed result{reshape(cast(all, seed_.dtype()), {all.size()}), {}};
    for (std::int32_t row = 0; row < std::ssize(rows); ++row) {
      for (const std::int32_t copy : rows[row])
        result.entries.push_back(
            {originals_[copy], row, colouring.colours[copy] * std::ssize(rows) + row});
    }
    return result;
  }

 private:
  Tensors along(const Tensors& seeds) const {
    TensorPairs replacements;
    for (std::size_t i = 0; i < seeds.size(); ++i) replacements.emplace_back(views_[i], seeds[i]);
    return substitute({tangent_}, replacements, node_of(seed_).serial);
  }

  Tensor columns_in(const Tensor& view) const {
    const Node& node = node_of(view);
    return view.is(seed_) ? positions(view.shape())
                          : on_integers(node, {columns_in(node.inputs[0])});
  }

  Array number_copies(const Tensor& view) {
    const Tensor columns = columns_in(view);
    const int last = view.ndim() - 1;
    const int axis = longest_axis(view.shape());
    const Array strips = value_now(last > 0 ? move_axis(columns, axis, last) : columns).copy();
    const std::int64_t length = last < 0 ? 1 : view.shape(axis).value();
    for (std::int64_t first = 0; first < strips.size(); first += length) {
      const std::span<std::int64_t> strip = strips.values<std::int64_t>().subspan(first, length);
      const auto [entry, is_new] =
          firsts_.try_emplace({strip.begin(), strip.end()}, std::ssize(originals_));
      if (is_new) {
        originals_.insert(originals_.end(), entry->first.begin(), entry->first.end());
        strips_.push_back(as_count(std::ssize(originals_), "columns"));
      }
      std::iota(strip.begin(), strip.end(), entry->second);
    }
    return last > 0 ? value_now(move_axis(constant_node(strips), last, axis)) : strips;
  }

  Tensor seeds_of_view(std::size_t view, const Colouring& colouring) const {
    const Shape& shape = views_[view].shape();
    const Tensor colours =
        gather(stored_integers(colouring.colours), {constant_node(copies_[view])});
    Array table = value_now(colours);
    if (table.size() > 1) {
      const Tensor first = slice(colours, Region::along(shape, longest_axis(shape), 0, 1));
      if (std::ranges::equal(table.values<std::int32_t>(),
                             value_now(stretch(first, shape)).values<std::int32_t>()))
        table = value_now(first);
    }
    return seeds_for(table, colouring.count, seed_.dtype(), shape);
  }

  Tensor seed_;
  Tensor tangent_;
  Tensors views_;
  /// For each view, the copy that each element is.
  Arrays copies_;
  /// For each copy, its column.
  Integers originals_;
  /// The first copy of each strip, by its columns, and the end of each.
  std::map<Integers, std::int64_t> firsts_;
  Integers strips_;
  /// The copies in each row.
  std::vector<Integers> rows_;
};

Compressed by_reverse(const Tensor& y, const Tensor& x, const std::vector<Integers>& rows,
                      GradOptions options) {
  const std::int64_t columns = x.size().value();
  const Colouring colouring = colour_singly(transposed(rows, columns), std::ssize(rows));
  if (colouring.count == 0) return {zeros_of({x.dtype(), {0}}), {}};
  Integers colours = colouring.colours;
  std::vector<Entry> entries;
  for (std::int32_t row = 0; row < std::ssize(rows); ++row) {
    if (rows[row].empty()) colours[row] = -1;
    for (const std::int32_t column : rows[row])
      entries.push_back({column, row, colours[row] * columns + column});
  }
  const Tensor seeds = seeds_for(Array::from(colours, value_of(y.shape(), {})), colouring.count,
                                 y.dtype(), y.shape());
  const Tensor all =
      batch_call([&](const Tensors& seed) { return vjp(Tensors{y}, Tensors{x}, seed, options); },
                 {seeds}, {type_of(y)}, colouring.count, true)[0];
  return {reshape(all, {all.size()}), std::move(entries)};
}

/// `values_at`, with one table for all the stages that read alike, each a step further on.
Tensor values_by_stage(const Tensor& values, const Integers& places) {
  constexpr std::size_t kLongestStage = 4096;
  const std::size_t count = places.size();
  for (std::size_t length = 1; length <= std::min(count / 8, kLongestStage); ++length) {
    std::size_t first = count / 2;
    const std::int32_t step = places[first + length] - places[first];
    const auto repeats = [&](std::size_t k) { return places[k + length] - places[k] == step; };
    std::size_t last = first;
    while (last + length < count && repeats(last)) ++last;
    while (first > 0 && repeats(first - 1)) --first;
    if (last - first < count / 2) continue;
    const std::size_t stages = (last - first) / length + 1;
    const Tensor index = as_index(stored_integers(part(places, first, first + length))) +
                         iota({stages, 1}, 0) * step;
    return concatenate({values_at(values, part(places, 0, first)),
                        reshape(gather(values, {index}), {stages * length}),
                        values_at(values, part(places, first + stages * length))},
                       0);
  }
  return values_at(values, places);
}

/// An entry with several places is their sum.
Matrix assembled(Compressed parts, Extents shape) {
  std::ranges::sort(parts.entries);
  parts.entries.erase(std::unique(parts.entries.begin(), parts.entries.end()), parts.entries.end());
  Integers indices;
  Integers indptr(shape.second + 1);
  Integers places;
  Integers further_places;
  Integers further_entries;
  for (std::size_t k = 0; k < parts.entries.size(); ++k) {
    const auto [column, row, place] = parts.entries[k];
    const bool repeats =
        k > 0 && parts.entries[k - 1].column == column && parts.entries[k - 1].row == row;
    (repeats ? further_places : places).push_back(as_count(place, "directional derivatives"));
    if (repeats) {
      further_entries.push_back(static_cast<std::int32_t>(indices.size() - 1));
    } else {
      indices.push_back(row);
      ++indptr[column + 1];
    }
  }
  std::partial_sum(indptr.begin(), indptr.end(), indptr.begin());
  Tensor values = values_by_stage(parts.values, places);
  if (!further_places.empty())
    values = scatter(values, values_at(parts.values, further_places),
                     {as_index(stored_integers(further_entries))}, &kAdd);
  return {std::make_shared<Pattern>(std::move(indices), std::move(indptr), shape.first), values};
}

Matrix derivatives_of(const Tensor& y, const Tensor& x, bool is_upper, GradOptions options) {
  for (const Tensor& each : {y, x}) {
    if (!is_floating(each.dtype()))
      fail<DTypeError>("needs real floats, but got {}", describe(each));
    if (!is_static(each.shape()))
      fail<ShapeError>("a pattern needs sizes that are known now, but got {}", describe(each));
  }
  const Extents shape{as_count(y.size().value(), "rows"), as_count(x.size().value(), "columns")};
  const Forward forward(y, x, options);
  std::vector<Integers> forward_rows = forward.pattern();
  std::vector<Integers> reverse_rows(forward_rows.size());
  for (std::int32_t row = 0; is_upper && row < shape.first; ++row) {
    if (!forward_rows[row].empty() && forward_rows[row].back() < row) forward_rows[row].clear();
  }
  const std::vector<bool> is_reversed = rows_for_reverse(forward_rows, shape.second);
  for (std::size_t row = 0; row < is_reversed.size(); ++row) {
    if (is_reversed[row]) forward_rows[row].swap(reverse_rows[row]);
  }
  Compressed parts = forward.derivatives(forward_rows);
  if (const Compressed rest = by_reverse(y, x, reverse_rows, options); !rest.entries.empty()) {
    for (const auto [column, row, place] : rest.entries)
      parts.entries.push_back({column, row, parts.values.size().value() + place});
    parts.values = concatenate({parts.values, rest.values}, 0);
  }
  std::erase_if(parts.entries,
                [&](const Entry& entry) { return is_upper && entry.row > entry.column; });
  const Matrix matrix = assembled(std::move(parts), shape);
  return {matrix.pattern(), placed_after({y}, {matrix.values()})[0]};
}

}  // namespace

Matrix jacobian(const Operand& y, const Tensor& x, GradOptions options) {
  const PublicCall call("sparse.jacobian", y.site());
  return derivatives_of(y, x, false, options);
}

Matrix hessian(const Operand& cost, const Tensor& x, bool upper, GradOptions options) {
  const PublicCall call("sparse.hessian", cost.site());
  return derivatives_of(grad(cost, x, options), x, upper, options);
}

}  // namespace croton::sparse
