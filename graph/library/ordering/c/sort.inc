#include "sorted_keys.inc"

/* n: the length, and whether to descend. */
static void NAME(sort)(const void* const* in, void* const* out, const int64_t* n, void* scratch,
                       NAME(team) team) {
  const WORD flip = n[1] ? -1 : 0;
  const WORD* keys = NAME(sorted_keys)((const T*)in[0], n[0], flip, 0, 0, scratch, team.host);
  NAME(decode)((T*)out[0], keys, n[0], flip);
}
