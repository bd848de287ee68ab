/* y[i] = a[i] y[i - 1] + b[i] down the columns, or y[i - 1] = a[i] y[i] + b[i - 1] up them.
   n: the rows and columns of a and b, whether to go up, and whether zero beats infinity and NaN. */
static void NAME(recurrence)(const void* const* in, void* const* out, const int64_t* n,
                             void* scratch) {
  const T *a = (const T*)in[0], *b = (const T*)in[1];
  T* y = (T*)out[0];
  const int64_t columns = n[1], size = n[0] * columns, up = n[4], masked = n[5];
  (void)scratch;
  for (int64_t done = 0; done < size; ++done) {
    const int64_t i = up ? size - 1 - done : done, source = up ? i + columns : i - columns;
    y[i] = b[i];
    if (done >= columns) {
      const T link = a[up ? source : i];
      if (!masked || (link != 0 && y[source] != 0)) y[i] += link * y[source];
    }
  }
}
