/* The order in which lu's swaps leave the rows. It skips a swap that is out of range. n: the number
   of swaps, and whether to undo them instead. */
HELPER void NAME(swapped_order)(const void* const* in, void* const* out, const int64_t* n,
                                void* scratch) {
  const T* swaps = (const T*)in[0];
  T* order = (T*)out[0];
  (void)scratch;
  for (int64_t i = 0; i < n[0]; ++i) order[i] = i;
  for (int64_t done = 0; done < n[0]; ++done) {
    const int64_t i = n[1] ? n[0] - 1 - done : done, other = swaps[i], old = order[i];
    if (other >= 0 && other < n[0]) order[i] = order[other], order[other] = old;
  }
}
