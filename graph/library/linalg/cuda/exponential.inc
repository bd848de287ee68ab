#include "team.inc"

// The method of expm.inc, with a thread for each element of a jet.
template <int N, class T>
struct Jets {
  Team<N> team;
  Index size, area, count;

  // c = a b + rest(element, row, column).
  template <class F>
  CT_MEMBER void multiply(T* c, const T* a, const T* b, F rest) const {
    team.each(count, [&](Index e) {
      const Index part = e / area, i = e % area / size, j = e % size;
      T sum = rest(e, i, j);
      for (Index left = 0; left <= part; ++left) {
        if ((left & part) != left) continue;
        const T *row = a + left * area + i * size, *column = b + (part - left) * area + j;
        for (Index k = 0; k < size; ++k) sum += row[k] * column[k * size];
      }
      c[e] = sum;
    });
  }

  CT_MEMBER void copy(T* y, const T* x) const {
    team.each(count, [&](Index e) { y[e] = x[e]; });
  }
};

template <int N, class T>
CT_INLINE void expm(Team<N> team, const T* x, T* y, Index parts, Index size, Index, T* powers) {
  const Index area = size * size, count = parts * area;
  if (count == 0) return;
  const Jets<N, T> jets = {team, size, area, count};
  T *fourth = powers + 3 * count, *next = fourth + count, *ones = next + count;
  const T largest = magnitude(
      x[team.best(area, [&](Index e) { return x[e] == x[e] ? magnitude(x[e]) : (T)CT_INF; })]);
  if (!(largest < (T)CT_INF)) return team.fill(y, count, CT_NAN);

  int squarings = 0;
  T unit = 1;
  for (; largest * unit * (T)size > 16384; unit /= 2) ++squarings;
  team.each(count, [&](Index e) { powers[e] = unit * x[e]; });
  for (T* power = powers; power < fourth; power += count)
    jets.multiply(power + count, power, powers, [](Index, Index, Index) { return (T)0; });
  T of_third = team.dot(fourth - count, fourth - count, area);
  T of_fourth = team.dot(fourth, fourth, area);
  for (unit = 1; of_third > (T)3.8 || of_fourth > (T)5.9; unit /= 2)
    of_third /= 64, of_fourth /= 256, ++squarings;
  team.each(count, [&](Index e) {
    T factor = 1;
    for (int k = 0; k < 4; ++k) powers[k * count + e] *= factor *= unit;
  });

  team.fill(y, count, 0);
  for (int first = (sizeof(T) == 8 ? 16 : 8) + (parts > 2 ? 4 : 0); first >= 0; first -= 4) {
    T factorial = 1;
    for (int k = 2; k <= first; ++k) factorial *= (T)k;
    // The next four terms, and the later ones times the fourth power.
    jets.multiply(next, y, fourth, [&](Index e, Index, Index) {
      T sum = 0;
      for (int k = 4; k > 0; --k) sum = (sum + powers[(k - 1) * count + e]) / (T)(first + k);
      return sum / factorial;
    });
    jets.copy(y, next);
  }

  team.fill(ones, size, 1);
  for (; squarings > 0; --squarings) {
    team.each(size, [&](Index i) {
      if (y[i * size + i] < (T)-0.5) y[i * size + i] += ones[i], ones[i] = 0;
    });
    jets.multiply(next, y, y,
                  [&](Index e, Index i, Index j) { return (ones[i] + ones[j]) * y[e]; });
    jets.copy(y, next);
  }
  team.each(size, [&](Index i) { y[i * size + i] += ones[i]; });
}
