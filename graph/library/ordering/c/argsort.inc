#include "sorted_places.inc"

/* n: the length, and whether to descend. */
static void NAME(argsort)(const void* const* in, void* const* out, const int64_t* n, void* scratch,
                          NAME(team) team) {
  int64_t* spare = (int64_t*)scratch;
  WORD* keys = (WORD*)(spare + n[0]);
  NAME(encode)(keys, (const T*)in[0], n[0], n[1] ? -1 : 0);
  NAME(sorted_places)((int64_t*)out[0], spare, n[0], keys, team.host);
}
