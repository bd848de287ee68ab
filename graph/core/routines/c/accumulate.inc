/* Running totals down the columns. n: rows, columns, and 0 to 3 for sum, product, max or min. */
static void NAME(accumulate)(const void* const* in, void* const* out, const int64_t* n,
                             void* scratch) {
  const T* x = (const T*)in[0];
  T* y = (T*)out[0];
  const int64_t columns = n[1], size = n[0] * columns, kind = n[2];
  (void)scratch;
  for (int64_t i = 0; i < columns && i < size; ++i) y[i] = x[i];
  for (int64_t i = columns; i < size; ++i) {
    const T total = y[i - columns], next = x[i];
    if (kind < 2) {
      y[i] = (T)(kind ? (WRAPPING)total * (WRAPPING)next : (WRAPPING)total + (WRAPPING)next);
    } else {
      y[i] = IS_NAN(total) || (kind == 2 ? total > next : total < next) ? total : next;
    }
  }
}
