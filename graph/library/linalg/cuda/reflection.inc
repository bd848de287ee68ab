#include "team.inc"

// The square root of the smallest normal number.
template <class T>
CT_INLINE T tiny() {
  return sizeof(T) == 4 ? (T)1.0842022e-19 : (T)1.4916681462400413e-154;
}

// The largest magnitude, or NaN.
template <int N, class T>
CT_INLINE T largest(Team<N> team, const T* x, Index count) {
  const auto larger = [](T a, T b) { return a != a || a > b ? a : b; };
  T own = 0;
  for (Index i = team.member(); i < count; i += N) own = larger(own, magnitude(x[i]));
  return team.reduce(own, larger);
}

// Divides x by a power of two that makes its squares safe, and gives that. NaN unless x is finite.
template <int N, class T>
CT_INLINE T rescale(Team<N> team, T* x, Index count) {
  const T top = largest(team, x, count);
  T unit = 1;
  if (top - top != 0) return CT_NAN;
  while (top > unit * 1024) unit *= 1024;
  while (top > 0 && top * 1024 < unit) unit /= 1024;
  if (unit != 1) team.each(count, [&](Index i) { x[i] /= unit; });
  return unit;
}

// Replaces x by the v, beginning with 1, for which I - weight v v' turns x into (head, 0, 0...).
template <int N, class T>
CT_INLINE void make_reflection(Team<N> team, T* x, Index count, T* head, T* weight) {
  T first = x[0], tail = team.dot(x + 1, x + 1, count - 1), unit = 1;
  const bool is_needed = tail != 0 || largest(team, x + 1, count - 1) != 0;
  if (is_needed && !(tail > tiny<T>() && tail + first * first < 1 / tiny<T>())) {
    unit = rescale(team, x, count);
    first = x[0], tail = team.dot(x + 1, x + 1, count - 1);
  }
  const T length = (T)sqrt(tail + first * first), image = first >= 0 ? -length : length;
  team.each(count, [&](Index i) {
    if (i > 0 && is_needed) x[i] /= first - image;
    if (i > 0) return;
    x[0] = 1;
    *head = is_needed ? image * unit : first;
    *weight = is_needed ? (image - first) / image : 0;
  });
}

// Reflects the elements from `first` on of rows [begin, end), each of `length` elements like v.
template <int N, class T>
CT_INLINE void reflect(Team<N> team, T* rows, Index begin, Index end, Index length, const T* v,
                       Index first, T weight) {
  if (weight == 0) return;
  team.each_row(begin, end, [&](Warp<N> warp, Index i) {
    T* row = rows + i * length + first;
    const T amount = weight * warp.dot(row, v + first, length - first);
    warp.each(length - first, [&](Index j) { row[j] -= amount * v[first + j]; });
  });
}

// The first `rows` columns of the product of reflections, as rows. The k-th reflection is in row k
// of `vectors`, from element k + offset on.
template <int N, class T>
CT_INLINE void multiply_reflections(Team<N> team, T* q, Index rows, Index length, const T* vectors,
                                    const T* weights, Index count, Index offset) {
  team.each(rows, length, [&](Index i, Index j) { q[i * length + j] = i == j; });
  for (Index k = count - 1; k >= 0; --k)
    reflect(team, q, k + offset, rows, length, vectors + k * length, k + offset, weights[k]);
}

template <int N, class T>
CT_INLINE void qr(Team<N> team, const T* x, T* q, T* r, Index rows, Index columns, bool is_complete,
                  T* a) {
  const Index count = lesser(rows, columns), kept = is_complete ? rows : count;
  T *basis = a + rows * columns, *weights = basis + kept * rows;
  transpose(team, a, x, rows, columns);
  for (Index k = 0; k < count; ++k) {
    make_reflection(team, a + k * rows + k, rows - k, r + k * columns + k, weights + k);
    reflect(team, a, k + 1, columns, rows, a + k * rows, k, weights[k]);
  }
  team.each(kept, columns, [&](Index i, Index j) {
    if (j != i) r[i * columns + j] = j > i ? a[j * rows + i] : 0;
  });
  multiply_reflections(team, basis, kept, rows, a, weights, count, 0);
  transpose(team, q, basis, kept, rows);
}
