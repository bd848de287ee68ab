#include "sparse/pattern.hpp"

#include <numeric>

#include "croton/elementwise.hpp"
#include "ir/build.hpp"

namespace croton::sparse {

Pattern::Pattern(Integers indices, Integers indptr, std::int64_t rows)
    : indices_(std::move(indices)), indptr_(std::move(indptr)), rows_(rows) {}

bool Pattern::operator==(const Pattern& other) const {
  return this == &other ||
         (rows_ == other.rows_ && indptr_ == other.indptr_ && indices_ == other.indices_);
}

Tensors Pattern::coordinates() const {
  const Tensors& stored = coordinates_.get([&] {
    Integers owners;
    for (std::int32_t column = 0; column < columns(); ++column)
      owners.resize(indptr_[column + 1], column);
    return Tensors{stored_integers(indices_), stored_integers(owners)};
  });
  return {as_index(stored[0]), as_index(stored[1])};
}

const Bands& Pattern::bands(bool transposed, bool is_for_vectors) const {
  const int kind = is_for_vectors ? 1 : 0;
  if (transposed) {
    return by_columns_[kind].get([&] {
      Integers in_order(indices_.size());
      std::iota(in_order.begin(), in_order.end(), 0);
      return Bands(indptr_, indices_, in_order, is_for_vectors);
    });
  }
  return by_rows_[kind].get([&] {
    const auto& [pattern, sources] = transpose();
    return Bands(pattern->indptr_, pattern->indices_, sources, is_for_vectors);
  });
}

const Pattern::Transpose& Pattern::transpose() const {
  return transpose_.get([&] {
    Integers starts(rows_ + 1);
    for (const std::int32_t row : indices_) ++starts[row + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    Integers next = starts;
    Integers owners(indices_.size());
    Integers sources(indices_.size());
    for (std::int32_t column = 0; column < columns(); ++column) {
      for (std::int32_t entry = indptr_[column]; entry < indptr_[column + 1]; ++entry) {
        const std::int32_t place = next[indices_[entry]]++;
        owners[place] = column;
        sources[place] = entry;
      }
    }
    return Transpose{std::make_shared<Pattern>(std::move(owners), std::move(starts), columns()),
                     std::move(sources)};
  });
}

std::int32_t as_count(std::int64_t count, const char* what) {
  if (count < 0 || count >= INT32_MAX) {
    ir::fail<ShapeError>("a sparse matrix has from 0 to {} {}, not {}", INT32_MAX - 1, what, count);
  }
  return static_cast<std::int32_t>(count);
}

Integers integers_below(const Array& array, std::int64_t end, const char* name) {
  if (array.ndim() != 1) ir::fail<ShapeError>("{} must have 1 axis, not {}", name, array.ndim());
  // An empty list has no type of its own.
  if (array.size() > 0 && !is_integer(array.dtype()))
    ir::fail<DTypeError>("{} must be integers, not {}", name, name_of(array.dtype()));
  Integers integers;
  integers.reserve(as_count(array.size(), "entries"));
  const Array wide = array.to("cpu").astype(int64);
  for (const std::int64_t value : wide.values<std::int64_t>()) {
    if (value < 0 || value >= end) {
      ir::fail<IndexError>("{}[{}] is {}, but must be at least 0 and below {}", name,
                           integers.size(), value, end);
    }
    integers.push_back(static_cast<std::int32_t>(value));
  }
  return integers;
}

std::shared_ptr<const Pattern> checked_pattern(const Array& indices, const Array& indptr,
                                               Extents shape) {
  const std::int32_t columns = as_count(shape.second, "columns");
  Integers rows = integers_below(indices, as_count(shape.first, "rows"), "indices");
  Integers starts = integers_below(indptr, std::ssize(rows) + 1, "indptr");
  if (std::ssize(starts) != columns + 1) {
    ir::fail<ShapeError>("indptr must have one element more than the {} columns, not {}", columns,
                         starts.size());
  }
  if (starts.front() != 0 || starts.back() != std::ssize(rows) || !std::ranges::is_sorted(starts))
    ir::fail<Error>("indptr must rise from 0 to the number of indices, {}", rows.size());
  for (std::int32_t column = 0; column < columns; ++column) {
    const auto end = rows.begin() + starts[column + 1];
    if (std::adjacent_find(rows.begin() + starts[column], end, std::greater_equal()) != end) {
      ir::fail<Error>(
          "the rows of column {} must ascend and not repeat: from_coordinates takes any order",
          column);
    }
  }
  return std::make_shared<Pattern>(std::move(rows), std::move(starts), shape.first);
}

Tensor values_at(const Tensor& values, const Integers& entries) {
  Tensor zeros = ir::zeros_of({values.dtype(), {entries.size()}});
  const auto missing = std::ranges::count_if(entries, [](std::int32_t entry) { return entry < 0; });
  if (missing == std::ssize(entries)) return zeros;
  const Tensor index = as_index(stored_integers(entries));
  if (missing == 0) return ir::gather(values, {index});
  return where(index >= 0, ir::gather(values, {maximum(index, 0)}), zeros);
}

}  // namespace croton::sparse
