#include "sorted_keys.inc"

/* The elements that sorting would put at some positions. One beyond the row gets 0.
   n: the length, and the number of positions. */
static void NAME(ranked)(const void* const* in, void* const* out, const int64_t* n, void* scratch,
                         NAME(team) team) {
  const int64_t *ranks = (const int64_t*)in[1], length = n[0], count = n[1];
  T* values = (T*)out[0];
  /* Every split looks through the ranks, and many of them leave little to skip. */
  const int selects = count <= 64;
  const WORD* keys = NAME(sorted_keys)((const T*)in[0], length, 0, selects ? ranks : 0,
                                       selects ? count : 0, scratch, team.host);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = 0;
    if (ranks[i] >= 0 && ranks[i] < length) NAME(decode_few)(values + i, keys + ranks[i], 1, 0);
  }
}
