#pragma once
#include "keys.inc"
#include "threads.inc"

#define KEY int64_t
#define OWN(name) NAME(pairs_##name)
#include "quicksort.inc"
#undef KEY
#undef OWN

/* Orders ascending places by their keys. Each is sorted as one integer, with its key above it, so
   ties keep their order. If a key does not fit, its leading bits are sorted first, and then each
   run of places that those leave tied. */
static void NAME(order_places)(int64_t* places, int64_t* spare, int64_t count, const WORD* keys,
                               const HOST* host) {
  int64_t ascending = 1;
  while (ascending < count && keys[places[ascending - 1]] <= keys[places[ascending]]) ++ascending;
  if (ascending >= count) return;

  int64_t low = -(int64_t)NAME(magnitude_mask)() - 1, high = NAME(magnitude_mask)();
  int place_bits = 1, dropped = 0;
  while (places[count - 1] >> place_bits != 0) ++place_bits;
  if (place_bits + 8 * sizeof(T) > 63) {
    low = high = keys[places[0]];
    for (int64_t i = 1; i < count; ++i) {
      const int64_t key = keys[places[i]];
      low = key < low ? key : low;
      high = key > high ? key : high;
    }
    while (((uint64_t)high - (uint64_t)low) >> dropped >> (63 - place_bits) != 0) ++dropped;
  }
  for (int64_t i = 0; i < count; ++i)
    places[i] |= (int64_t)(((uint64_t)keys[places[i]] - (uint64_t)low) >> dropped << place_bits);
  NAME(pairs_sort)(places, spare, count, 0, 0, host);

  const int64_t place_mask = ((int64_t)1 << place_bits) - 1;
  for (int64_t begin = 0, i = 0; i < count; ++i) {
    const int is_tied = dropped > 0 && i + 1 < count && (places[i] ^ places[i + 1]) <= place_mask;
    places[i] &= place_mask;
    if (is_tied) continue;
    if (i > begin) NAME(order_places)(places + begin, spare, i + 1 - begin, keys, host);
    begin = i + 1;
  }
}

/* The positions of the keys in a stable sort. `spare` is as long as they are. */
static void NAME(sorted_places)(int64_t* places, int64_t* spare, int64_t count, const WORD* keys,
                                const HOST* host) {
  for (int64_t i = 0; i < count; ++i) places[i] = i;
  NAME(order_places)(places, spare, count, keys, host);
}
