#include "vector.inc"

/* Adds `rest` to `base`, and leaves in it what rounding lost. */
static void NAME(carry_over)(T* base, T* rest) {
  const T sum = *base + *rest, taken = sum - *base;
  const T lost = (*base - (sum - taken)) + (*rest - taken);
  *base = sum;
  *rest = IS_NAN(lost) ? 0 : lost;
}

/* Running sums down the columns. n: rows, columns, whether to begin at the last row.
   Each is a large part plus a small one, so the error does not grow with the number of rows. */
static void NAME(cumsum)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const T* x = (const T*)in[0];
  const int64_t rows = n[0], columns = n[1], step = n[2] ? -columns : columns;
  T *y = (T*)out[0], *base = (T*)scratch, *rest = base + columns;
  for (int64_t j = 0; j < 2 * columns; ++j) base[j] = -(T)0;
  for (int64_t done = 0; done < rows; done += 32) {
    const int64_t first = (n[2] ? rows - 1 - done : done) * columns;
    const int64_t count = rows - done < 32 ? rows - done : 32;
    int64_t j = 0;
    for (; j + WIDTH <= columns; j += WIDTH) {
      const VECTOR large = LOAD(base + j);
      VECTOR small = LOAD(rest + j);
      for (int64_t i = 0, at = first + j; i < count; ++i, at += step) {
        small += LOAD(x + at);
        AT(y + at) = large + small;
      }
      AT(rest + j) = small;
    }
    for (; j < columns; ++j) {
      const T large = base[j];
      T small = rest[j];
      for (int64_t i = 0, at = first + j; i < count; ++i, at += step) {
        small += x[at];
        y[at] = large + small;
      }
      rest[j] = small;
    }
    for (j = 0; j < columns; ++j) NAME(carry_over)(base + j, rest + j);
  }
}
