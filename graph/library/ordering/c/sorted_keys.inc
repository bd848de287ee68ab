#pragma once
#include "keys.inc"
#include "threads.inc"

#define KEY WORD
#define OWN(name) NAME(keys_##name)
#include "quicksort.inc"
#undef KEY
#undef OWN

/* Zeros of both signs tie, as NaNs do. A stable sort leaves each kind in the order of `x`. */
static void NAME(restore_ties)(WORD* keys, const T* x, int64_t count, WORD flip) {
  int64_t positives = 0, zeros = 0, nans = 0;
  for (int64_t i = 0; i < count; ++i) {
    positives += x[i] > 0;
    zeros += x[i] == 0;
    nans += IS_NAN(x[i]);
  }
  int64_t zero = flip ? nans + positives : count - nans - positives - zeros;
  int64_t nan = flip ? 0 : count - nans;
  for (int64_t i = 0; i < count; ++i) {
    if (x[i] != 0 && !IS_NAN(x[i])) continue;
    const NAME(words) exact = NAME(exact_keys)(x + i, 1) ^ flip;
    BUILTIN(memcpy)(keys + (x[i] == 0 ? zero++ : nan++), &exact, sizeof(WORD));
  }
}

/* The exact keys of a stable sort, or only those at `ranks`. It takes room for twice as many. */
static const WORD* NAME(sorted_keys)(const T* x, int64_t count, WORD flip, const int64_t* ranks,
                                     int64_t rank_count, void* room, const HOST* host) {
  WORD* keys = (WORD*)room;
  const int has_ties = NAME(encode)(keys, x, count, flip);
  NAME(keys_sort)(keys, keys + count, count, ranks, rank_count, host);
  if (NAME(is_float)() && has_ties) NAME(restore_ties)(keys, x, count, flip);
  return keys;
}
