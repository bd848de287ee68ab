/* Moves factors of 2^30 from x to the count, until x is of moderate size. */
static T NAME(moderate)(T x, int64_t* count) {
  const T step = (T)(1L << 30);
  if (x == 0 || IS_NAN(x - x)) return x;
  for (; ABS(x) > step; ++*count) x /= step;
  for (; ABS(x) * step < 1; --*count) x *= step;
  return x;
}

/* From lu's results: the determinant, and the same as a mantissa and a binary exponent. */
static void NAME(lu_determinant)(const void* const* in, void* const* out, const int64_t* n,
                                 void* scratch) {
  const T *f = (const T*)in[0], step = (T)(1L << 30);
  const int64_t size = n[0], *swaps = (const int64_t*)in[1];
  T product = 1;
  int64_t count = 0;
  (void)scratch;
  for (int64_t i = 0; i < size; ++i) {
    const T pivot = NAME(moderate)(f[i * size + i], &count);
    product = NAME(moderate)(swaps[i] == i ? product * pivot : -product * pivot, &count);
  }
  if (product == 0) product = 0; /* Not -0. */
  *(T*)out[1] = product;
  *(T*)out[2] = (T)(30 * count);
  for (; count > 0; --count) product *= step;
  for (; count < 0; ++count) product /= step;
  *(T*)out[0] = product;
}
