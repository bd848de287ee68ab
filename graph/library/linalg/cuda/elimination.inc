#include "scaled.inc"

// Cholesky and LU keep `f` by columns, and each team has a band of those. In a pass, the bands to
// come subtract the one that was finished last, and the first of them is finished in turn. The pass
// after the last band's stores the result.
struct Band {
  Index begin, count;
  // The columns of the band that was finished last.
  Index top, bottom;
  bool is_first, is_behind, is_due, is_last;

  CT_MEMBER Band(Index size, Index pass, Index part, Index width)
      : begin(part * width),
        count(lesser(size - begin, width)),
        top(pass > 0 ? (pass - 1) * width : 0),
        bottom(lesser(pass * width, size)),
        is_first(pass == 0),
        is_behind(part < pass),
        is_due(part == pass),
        is_last(bottom == size) {}

  // Column k loses weight(k, j) times each finished column j, from row `first` on.
  template <int N, class T, class F>
  CT_MEMBER void subtract(Team<N> team, T* f, Index size, Index first, F weight) const {
    if (is_first || is_behind) return;
    team.each(count, size - first, [&](Index k, Index i) {
      T sum = 0;
      for (Index j = top; j < bottom; ++j) sum += weight(begin + k, j) * f[j * size + first + i];
      f[(begin + k) * size + first + i] -= sum;
    });
  }
};

// A pivot that is not positive becomes NaN, which spreads to the last one.
template <int N, class T>
CT_INLINE void cholesky(Team<N> team, const T* x, T* factor, Index size, Index, Band band, T* f) {
  if (band.is_first) symmetric_part(team, f, x, size, band.begin, band.count);
  band.subtract(team, f, size, band.begin, [&](Index k, Index j) { return f[j * size + k]; });
  for (Index done = 0; band.is_due && done < band.count; ++done) {
    T* column = f + (band.begin + done) * (size + 1);
    const Index rest = size - band.begin - done - 1;
    const T root = column[0] > 0 ? (T)sqrt(column[0]) : (T)CT_NAN;
    team.each(rest, [&](Index i) { column[i + 1] /= root; });
    if (team.member() == 0) column[0] = root;
    team.each(band.count - done - 1, rest, [&](Index k, Index i) {
      if (i >= k) column[(k + 1) * size + i + 1] -= column[k + 1] * column[i + 1];
    });
  }
  if (!band.is_last) return;
  const T last = f[size * size - 1];
  team.each(band.count, size, [&](Index k, Index j) {
    const Index i = band.begin + k;
    factor[i * size + j] = last != last ? last : (j > i ? 0 : f[j * size + i]);
  });
}

template <int N, class T>
CT_INLINE void lu(Team<N> team, const T* x, T* factors, int64_t* swaps, Index size, Index,
                  Band band, T* f) {
  T* own = f + band.begin * size;
  if (band.is_first) {
    team.each(size, band.count,
              [&](Index i, Index k) { own[k * size + i] = x[i * size + band.begin + k]; });
  } else if (band.begin != band.top) {
    team.each(band.count, [&](Index k) {
      for (Index j = band.top; j < band.bottom; ++j)
        trade(own[k * size + j], own[k * size + swaps[j]]);
    });
  }
  for (Index j = band.top; !band.is_behind && j + 1 < band.bottom; ++j) {
    team.each(band.count, band.bottom - j - 1, [&](Index k, Index i) {
      own[k * size + j + 1 + i] -= own[k * size + j] * f[j * size + j + 1 + i];
    });
  }
  band.subtract(team, f, size, band.bottom, [&](Index k, Index j) { return f[k * size + j]; });
  for (Index done = 0; band.is_due && done < band.count; ++done) {
    const Index j = band.begin + done, rest = size - j - 1;
    T* column = f + j * size + j;
    const Index pivot = j + team.best(rest + 1, [&](Index i) {
      return i == 0 && column[0] != column[0] ? (T)CT_INF : magnitude(column[i]);
    });
    if (team.member() == 0) swaps[j] = pivot;
    if (pivot != j)
      team.each(band.count, [&](Index k) { trade(own[k * size + j], own[k * size + pivot]); });
    if (column[0] != 0) team.each(rest, [&](Index i) { column[i + 1] /= column[0]; });
    team.each(band.count - done - 1, rest, [&](Index k, Index i) {
      column[(k + 1) * size + i + 1] -= column[(k + 1) * size] * column[i + 1];
    });
  }
  if (band.is_last)
    team.each(band.count * size, [&](Index i) { factors[band.begin * size + i] = own[i]; });
}

template <int N, class T>
CT_INLINE void lu_determinant(Team<N> team, const T* f, const int64_t* swaps, T* determinant,
                              T* mantissa, T* exponent, Index size, Index, Index) {
  typedef Scaled<T> Number;
  Number product = {1, 0};
  for (Index i = team.member(); i < size; i += N)
    product =
        Number::product(product, Number::of(swaps[i] == i ? f[i * size + i] : -f[i * size + i]));
  product = team.reduce(product, [](Number a, Number b) { return Number::product(a, b); });
  if (team.member() != 0) return;
  if (product.mantissa == 0) product = {0, 0};
  // Near 1, the logarithms of a mantissa and of an exponent would cancel.
  if (product.exponent > -30 && product.exponent < 30) product = {product.value(), 0};
  *determinant = product.value(), *mantissa = product.mantissa, *exponent = (T)product.exponent;
}
