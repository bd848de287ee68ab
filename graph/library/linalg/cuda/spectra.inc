#include "reflection.inc"

// The rotations of one sweep. Each turns vector k in [begin, end) with the next one, or with
// `fixed`.
struct Turns {
  int begin, end, fixed;
};

// Vectors, one per row. The length is 0 if they are not wanted. One thread makes a sweep and notes
// its cosines and sines in `angles`. Then every thread turns its own elements of the vectors.
template <class T>
struct Basis {
  T *rows, *angles;
  Index length;

  CT_MEMBER void turn(Turns turns, Index i) const {
    const bool is_chain = turns.fixed < 0;
    if (turns.begin == turns.end || i >= length) return;
    T carried = rows[(is_chain ? turns.begin : turns.fixed) * length + i];
    for (Index k = turns.begin; k < turns.end; ++k) {
      const T c = angles[2 * k], s = angles[2 * k + 1], met = rows[(k + is_chain) * length + i];
      const T x = is_chain ? carried : met, y = is_chain ? met : carried;
      rows[k * length + i] = c * x + s * y;
      carried = c * y - s * x;
    }
    rows[(is_chain ? turns.end : turns.fixed) * length + i] = carried;
  }
};

#define NAME(name) name
#define HELPER static CT_MEMBER
#define ABS(x) magnitude(x)
#define SQRT(x) (T) sqrt(x)
#define SMALL tiny<T>()
#define EPSILON (sizeof(T) == 4 ? (T)1.1920929e-7 : (T)2.220446049250313e-16)
template <class T>
struct Sweeps {
  struct basis {
    T* angles;
    Turns* turns;
  };

  HELPER void rotate(basis log, Index first, Index second, T c, T s) {
    log.angles[2 * first] = c, log.angles[2 * first + 1] = s;
    const int begin = log.turns->end == 0 ? (int)first : log.turns->begin;
    *log.turns = {begin, (int)first + 1, second < first ? (int)second : -1};
  }
  HELPER T largest(const T* x, Index count) { return ct_routines::largest(Team<1>{}, x, count); }
#include "sweep.inc"
};
#undef NAME
#undef HELPER
#undef ABS
#undef SQRT
#undef SMALL
#undef EPSILON

// Gives whether the sweeps converged. A symmetric matrix has only the first basis.
template <bool IsSymmetric, int N, class T>
CT_INLINE bool diagonalise(Team<N> team, T* d, T* e, Index size, Basis<T> left, Basis<T> right) {
  typename Sweeps<T>::progress progress = {size - 1, 0, tiny<T>()};
  for (;;) {
    struct Report {
      Turns left, right;
      int goes_on, converged;
    } report = {};
    const typename Sweeps<T>::basis a = {left.angles, &report.left},
                                    b = {right.angles, &report.right};
    if (team.member() == 0) {
      do {
        report.goes_on = IsSymmetric ? Sweeps<T>::sweep_symmetric(d, e, size, &progress, a)
                                     : Sweeps<T>::sweep_bidiagonal(d, e, size, &progress, a, b);
      } while (report.goes_on && left.length == 0);
      report.converged = progress.last <= 0;
    }
    report = team.from_first(report);
    if (!report.goes_on) return report.converged;
    team.each(left.length + right.length, [&](Index i) {
      if (i < left.length) left.turn(report.left, i);
      if (i >= left.length) right.turn(report.right, i - left.length);
    });
  }
}

// By selection, ascending if the direction is 1, so that ties fall as they do on a CPU.
template <int N, class T>
CT_INLINE void sort_values(Team<N> team, T* d, Index size, T direction, Basis<T> a, Basis<T> b) {
  for (Index i = 0; i < size; ++i) {
    const Index best = i + team.best(size - i, [&](Index j) { return -direction * d[i + j]; });
    if (best == i) continue;
    if (team.member() == 0) trade(d[i], d[best]);
    team.each(a.length,
              [&](Index j) { trade(a.rows[i * a.length + j], a.rows[best * a.length + j]); });
    team.each(b.length,
              [&](Index j) { trade(b.rows[i * b.length + j], b.rows[best * b.length + j]); });
  }
}

template <int N, class T>
CT_INLINE void flip(Team<N> team, Basis<T> basis, Index i) {
  team.each(basis.length, [&](Index j) { basis.rows[i * basis.length + j] *= -1; });
}

// Makes the first large element of a's i-th vector positive, and flips b's along.
template <int N, class T>
CT_INLINE void fix_sign(Team<N> team, Basis<T> a, Basis<T> b, Index i) {
  if (a.length == 0) return;
  const T *x = a.rows + i * a.length, large = (T)0.61 * largest(team, x, a.length);
  const Index j =
      team.best(a.length, [&](Index j) { return magnitude(x[j]) < large ? 0.0f : 1.0f; });
  if (team.from_first(x[j]) > 0) return;
  flip(team, a, i), flip(team, b, i);
}

template <int N, class T>
CT_INLINE void eigh(Team<N> team, const T* x, T* values, T* out, Index size, Index, bool wanted,
                    T* a) {
  T *d = a + size * size, *e = d + size, *weights = e + size, *w = weights + size;
  const Basis<T> vectors = {w + 2 * size, w, wanted * size}, none = {a, a, 0};
  symmetric_part(team, a, x, size, 0, size);
  const T unit = rescale(team, a, size * size);
  for (Index k = 0; k < size && unit == unit; ++k) {
    const Index rest = size - k - 1;
    T *v = a + k * size + k + 1, *corner = v + size;
    if (team.member() == 0) d[k] = v[-1];
    if (rest == 0) break;
    make_reflection(team, v, rest, e + k, weights + k);
    const T weight = weights[k];
    if (weight == 0) continue;
    team.each_row(0, rest, [&](Warp<N> warp, Index i) {
      const T sum = warp.dot(corner + i * size, v, rest);
      if (warp.member() == 0) w[i] = weight * sum;
    });
    const T along = weight / 2 * team.dot(w, v, rest);
    team.each(rest, [&](Index i) { w[i] -= along * v[i]; });
    team.each(rest, rest,
              [&](Index i, Index j) { corner[i * size + j] -= v[i] * w[j] + w[i] * v[j]; });
  }
  if (unit == unit && wanted)
    multiply_reflections(team, vectors.rows, size, size, a, weights, size - 1, 1);
  if (unit != unit || !diagonalise<true>(team, d, e, size, vectors, none)) {
    team.fill(values, size, CT_NAN);
    return team.fill(out, size * vectors.length, CT_NAN);
  }
  sort_values(team, d, size, (T)1, vectors, none);
  team.each(size, [&](Index i) { values[i] = d[i] * unit; });
  team.each_row(0, vectors.length,
                [&](Warp<N> warp, Index i) { fix_sign(warp, vectors, none, i); });
  transpose(team, out, vectors.rows, size, vectors.length);
}

// It works on whichever of the matrix and its transpose is wide, and gives the other's vectors.
template <int N, class T>
CT_INLINE void svd(Team<N> team, const T* x, T* values, T* u_out, T* vh_out, Index rows,
                   Index columns, bool wanted, bool is_full, T* a) {
  const bool is_tall = rows >= columns;
  const Index size = lesser(rows, columns), length = rows + columns - size;
  const Index kept = is_full ? length : size;
  T *down = a + size * length, *d = down + size * size, *e = d + size, *weights = e + size;
  const Basis<T> right = {weights + 6 * size, weights + 2 * size, wanted * size};
  const Basis<T> left = {right.rows + size * right.length, weights + 4 * size, wanted * length};
  const Basis<T> u = is_tall ? left : right, vh = is_tall ? right : left;
  transpose(team, a, x, is_tall ? length : 1, is_tall ? size : size * length);
  const T unit = rescale(team, a, size * length);
  for (Index k = 0; k < size && unit == unit; ++k) {
    const Index next = k + 1;
    T *v = down + k * size, *weight = weights + size + k;
    make_reflection(team, a + k * length + k, length - k, d + k, weights + k);
    if (next == size) break;
    reflect(team, a, next, size, length, a + k * length, k, weights[k]);
    team.each(size - next, [&](Index i) { v[next + i] = a[(next + i) * length + k]; });
    make_reflection(team, v + next, size - next, e + k, weight);
    team.each(length - next, [&](Index j) {
      T *column = a + next + j, sum = 0;
      for (Index i = next; i < size; ++i) sum += v[i] * column[i * length];
      for (Index i = next; i < size; ++i) column[i * length] -= *weight * v[i] * sum;
    });
  }
  if (unit == unit && wanted) {
    multiply_reflections(team, left.rows, kept, length, a, weights, size, 0);
    multiply_reflections(team, right.rows, size, size, down, weights + size, size - 1, 1);
  }
  if (unit != unit || !diagonalise<false>(team, d, e, size, left, right)) {
    team.fill(d, size, CT_NAN);
    team.fill(right.rows, size * right.length + kept * left.length, CT_NAN);
  } else {
    team.each_row(0, right.length, [&](Warp<N> warp, Index i) {
      if (d[i] < 0) flip(warp, right, i);
      fix_sign(warp, u, vh, i);
    });
    team.each(size, [&](Index i) { d[i] = magnitude(d[i]) * unit; });
    sort_values(team, d, size, (T)-1, left, right);
  }
  team.each(size, [&](Index i) { values[i] = d[i]; });
  transpose(team, u_out, u.rows, is_tall ? kept : size, u.length);
  team.each((is_tall ? size : kept) * vh.length, [&](Index i) { vh_out[i] = vh.rows[i]; });
}
