#include "sparse/bands.hpp"

#include <map>

#include "croton/elementwise.hpp"
#include "croton/reductions.hpp"
#include "ir/build.hpp"

namespace croton::sparse {
namespace {

constexpr std::size_t kMostBands = 8;
/// A wider band's rows are long enough to fill vectors themselves.
constexpr std::int64_t kWidestAcross = 32;

/// How many rows have each length.
using Histogram = std::map<std::int32_t, std::int64_t>;

/// The ascending widths with the fewest padded terms, if each band costs as much as `overhead`.
Integers cheapest_widths(const Histogram& histogram, std::int64_t overhead) {
  struct Prefix {
    std::int32_t longest = 0;
    std::int64_t rows = 0;
    std::int64_t cost = 0;
    /// The prefix that the bands before the last one cover.
    std::size_t before = 0;
  };
  std::vector<Prefix> prefixes(1);
  for (const auto [length, count] : histogram) {
    Prefix best{length, prefixes.back().rows + count, INT64_MAX};
    for (std::size_t i = 0; i < prefixes.size(); ++i) {
      const std::int64_t cost =
          prefixes[i].cost + overhead + (best.rows - prefixes[i].rows) * length;
      if (cost < best.cost) best = {length, best.rows, cost, i};
    }
    prefixes.push_back(best);
  }
  Integers widths;
  for (std::size_t i = prefixes.size() - 1; i > 0; i = prefixes[i].before)
    widths.insert(widths.begin(), prefixes[i].longest);
  return widths;
}

Integers widths_for(const Integers& lengths, std::int64_t terms) {
  Histogram histogram;
  for (const std::int32_t length : lengths) ++histogram[length];
  // A band is one more kernel to compile, which a small matrix never repays.
  for (std::int64_t overhead = 4096 + terms / 48;; overhead *= 2) {
    Integers widths = cheapest_widths(histogram, overhead);
    if (widths.size() <= kMostBands) return widths.empty() ? Integers{0} : widths;
  }
}

}  // namespace

Tensor as_index(const Tensor& stored) { return ir::cast(stored, int64); }

Tensor stored_integers(const Integers& integers) {
  return ir::constant_node(Array::from(integers));
}

Bands::Bands(const Integers& starts, const Integers& columns, const Integers& entries,
             bool is_for_vectors) {
  Integers lengths(starts.size() - 1);
  std::transform(starts.begin() + 1, starts.end(), starts.begin(), lengths.begin(), std::minus());
  const Integers widths = widths_for(lengths, starts.back());
  std::vector<Integers> members(widths.size());
  for (std::int32_t row = 0; row < std::ssize(lengths); ++row)
    members[std::ranges::lower_bound(widths, lengths[row]) - widths.begin()].push_back(row);

  Integers places(lengths.size());
  std::int32_t placed = 0;
  for (std::size_t band = 0; band < widths.size(); ++band) {
    const Integers& rows = members[band];
    const std::int64_t width = widths[band];
    const std::int64_t height = std::ssize(rows);
    const int along = is_for_vectors && width <= kWidestAcross ? 0 : 1;
    const auto padded = [&](const Integers& terms) {
      // Padding reads the first element, which stays in the cache.
      Integers table(height * width);
      for (std::int64_t i = 0; i < height; ++i) {
        for (std::int64_t k = 0; k < lengths[rows[i]]; ++k)
          table[along == 0 ? k * height + i : i * width + k] = terms[starts[rows[i]] + k];
      }
      return ir::constant_node(
          Array::from(table, along == 0 ? std::vector{width, height} : std::vector{height, width}));
    };
    Integers own_lengths;
    for (const std::int32_t row : rows) {
      own_lengths.push_back(lengths[row]);
      places[row] = placed++;
    }
    const bool is_full = std::ranges::count(own_lengths, width) == height;
    bands_.push_back({along, padded(entries), padded(columns),
                      is_full ? Tensor() : stored_integers(own_lengths)});
  }
  if (bands_.size() > 1) places_ = stored_integers(places);
}

Tensor Bands::product(const Tensor& values, const Tensor& x) const {
  Tensors parts;
  for (const Band& band : bands_) {
    const Tensor picked = ir::gather(x, {as_index(band.columns)});
    const auto stretched = [&](const Tensor& table) {
      return ir::broadcast(table, picked.shape(), {0, 1});
    };
    Tensor terms = stretched(ir::gather(values, {as_index(band.entries)})) * picked;
    if (band.lengths.defined()) {
      // Padding is masked, not multiplied by 0, which would turn an infinity into NaN.
      const Shape& table = band.entries.shape();
      const Tensor is_term = ir::iota(table, band.along) <
                             ir::broadcast(as_index(band.lengths), table, {1 - band.along});
      terms = where(stretched(is_term), terms, ir::zeros_of({terms.dtype(), {}}));
    }
    parts.push_back(ir::cast(sum(terms, {.axis = band.along}), x.dtype()));
  }
  if (!places_.defined()) return parts[0];
  return ir::gather(ir::concatenate(parts, 0), {as_index(places_)});
}

}  // namespace croton::sparse
