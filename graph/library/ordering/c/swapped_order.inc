/* The first n of 0, 1, 2..., once each of them has been swapped in turn with the place that the
   input names. Later places are kept in a hash table, as pairs of a place and what it holds. n: the
   number of swaps, and whether to make them backwards. */
HELPER void NAME(swapped_order)(const void* const* in, void* const* out, const int64_t* n,
                                void* scratch) {
  const int64_t count = n[0], slots = 2 * count;
  const T* swaps = (const T*)in[0];
  T *order = (T*)out[0], *table = (T*)scratch;
  for (int64_t i = 0; i < count; ++i) order[i] = i;
  for (int64_t slot = 0; slot < slots; ++slot) table[2 * slot] = 0;
  for (int64_t done = 0; done < count; ++done) {
    const int64_t i = n[1] ? count - 1 - done : done, place = swaps[i], old = order[i];
    T* other = order + (place >= 0 && place < count ? place : i);
    if (place >= count) {
      int64_t slot = place % slots;
      while (table[2 * slot] != 0 && table[2 * slot] != place)
        slot = slot > 0 ? slot - 1 : slots - 1;
      other = table + 2 * slot + 1;
      if (other[-1] == 0) other[-1] = other[0] = place;
    }
    order[i] = *other, *other = old;
  }
}
