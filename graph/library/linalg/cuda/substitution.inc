#include "team.inc"

// Some neighbouring columns of a right-hand side, which one team solves for in `x`.
template <int N, class T>
struct Panel {
  Team<N> team;
  Index size, columns, first, width;
  T* x;

  CT_MEMBER Panel(Team<N> team, Index size, Index columns, Index part, Index widest, T* x)
      : team(team),
        size(size),
        columns(columns),
        first(part * widest),
        width(lesser(columns - first, widest)),
        x(x) {}

  CT_MEMBER void load(const T* b) const {
    team.each(size, width,
              [&](Index i, Index j) { x[i * width + j] = b[i * columns + first + j]; });
  }

  CT_MEMBER void store(T* y) const {
    team.each(size, width,
              [&](Index i, Index j) { y[i * columns + first + j] = x[i * width + j]; });
  }

  CT_MEMBER void swap_rows(const int64_t* swaps, bool undoes) const {
    team.each(width, [&](Index j) {
      for (Index done = 0; done < size; ++done) {
        const Index i = undoes ? size - 1 - done : done;
        trade(x[i * width + j], x[swaps[i] * width + j]);
      }
    });
  }

  // Element (i, j) of the triangle is a[i * row + j * column]. A singular one gives NaN.
  CT_MEMBER void substitute(const T* a, Index row, Index column, bool is_lower,
                            bool is_unit) const {
    const auto diagonal = [&](Index i) { return a[i * (row + column)]; };
    if (size == 0) return;
    if (!is_unit) {
      if (diagonal(team.best(size, [&](Index i) { return diagonal(i) == 0 ? 1.0f : 0.0f; })) == 0)
        return team.fill(x, size * width, CT_NAN);
      const Index i = is_lower ? 0 : size - 1;
      team.each(width, [&](Index j) { x[i * width + j] /= diagonal(i); });
    }
    for (Index done = 0; done + 1 < size; ++done) {
      const Index known = is_lower ? done : size - 1 - done;
      team.each(size - 1 - done, width, [&](Index ahead, Index j) {
        const Index i = is_lower ? known + 1 + ahead : known - 1 - ahead;
        const T rest = x[i * width + j] - a[i * row + known * column] * x[known * width + j];
        x[i * width + j] = ahead == 0 && !is_unit ? rest / diagonal(i) : rest;
      });
    }
  }
};

template <int N, class T>
CT_INLINE void solve_triangular(Team<N> team, const T* a, const T* b, T* y, Index size, Index,
                                Index, Index columns, bool is_transposed, bool is_lower,
                                bool is_unit, Index part, Index widest, T* work) {
  const Panel<N, T> panel(team, size, columns, part, widest, work);
  panel.load(b);
  panel.substitute(a, is_transposed ? 1 : size, is_transposed ? size : 1, is_lower != is_transposed,
                   is_unit);
  panel.store(y);
}

template <int N, class T>
CT_INLINE void lu_solve(Team<N> team, const T* f, const int64_t* swaps, const T* b, T* y,
                        Index size, Index, Index, Index, Index columns, bool is_transposed,
                        Index part, Index widest, T* work) {
  const Panel<N, T> panel(team, size, columns, part, widest, work);
  const Index row = is_transposed ? size : 1, column = is_transposed ? 1 : size;
  panel.load(b);
  if (!is_transposed) panel.swap_rows(swaps, false);
  panel.substitute(f, row, column, true, !is_transposed);
  panel.substitute(f, row, column, false, is_transposed);
  if (is_transposed) panel.swap_rows(swaps, true);
  panel.store(y);
}

// The cofactors of each leading block of U follow from those of the one before, column by column.
// It divides by no pivot, so the matrix may be singular.
template <int N, class T>
CT_INLINE void lu_cofactors(Team<N> team, const T* f, const int64_t* swaps, T* y, Index size, Index,
                            Index, Index part, Index widest, T* x) {
  const Panel<N, T> panel(team, size, size, part, widest, x);
  team.each_row(0, panel.width, [&](Warp<N> warp, Index c) {
    const Index start = panel.first + c;
    T determinant = 1;
    for (Index i = 0; i < size; ++i) determinant = swaps[i] == i ? determinant : -determinant;
    for (Index i = 0; i < size; determinant *= f[i * size + i], ++i) {
      T sum = 0;
      warp.each(i - start, [&](Index j) {
        T& cofactor = x[(start + j) * panel.width + c];
        sum -= f[i * size + start + j] * cofactor;
        cofactor *= f[i * size + i];
      });
      sum = warp.reduce(sum, [](T a, T b) { return a + b; });
      warp.each(1, [&](Index) { x[i * panel.width + c] = i == start ? determinant : sum; });
    }
  });
  panel.substitute(f, size, 1, false, true);
  panel.swap_rows(swaps, true);
  panel.store(y);
}
