#pragma once

/* Elements become keys: signed integers in the order of sorting, on which all later work is done.
   `flip` is 0 to ascend and -1 to descend. */
#if CT_LANES > 1
typedef WORD NAME(words) __attribute__((vector_size(CT_LANES * 4), aligned(sizeof(WORD))));
typedef BITS NAME(bits) __attribute__((vector_size(CT_LANES * 4 / sizeof(WORD) * sizeof(T))));
#else
typedef WORD NAME(words);
typedef BITS NAME(bits);
#endif
enum { NAME(keys_at_once) = sizeof(NAME(bits)) / sizeof(T) };

HELPER int NAME(is_float)(void) { return (T)0.5 != 0; }
HELPER WORD NAME(magnitude_mask)(void) { return (WORD)(~(uint64_t)0 >> (65 - 8 * sizeof(T))); }

/* -1 where a word is negative, and otherwise 0. */
CT_INLINE NAME(words) NAME(signs)(NAME(words) x) { return x >> (int)(8 * sizeof(WORD) - 1); }

/* Turns an element's bits into an integer that orders as it does, and back again. */
CT_INLINE NAME(words) NAME(reordered)(NAME(words) bits) {
  const WORD magnitude = NAME(magnitude_mask)(), sign = ~magnitude;
  if (NAME(is_float)()) return bits ^ (NAME(signs)(bits) & magnitude);
  return (T)-1 > 0 ? bits ^ sign : bits;
}

/* The keys of `count` elements, which is 1 or a whole vector. These tell -0 from 0, and NaNs from
   each other. */
CT_INLINE NAME(words) NAME(exact_keys)(const T* x, size_t count) {
  NAME(bits) bits = {0};
  BUILTIN(memcpy)(&bits, x, count * sizeof(T));
  return NAME(reordered)(CT_CONVERT(bits, NAME(words)));
}

/* Gives -0 the key of 0, and every NaN the one after infinity's. */
CT_INLINE NAME(words) NAME(with_ties)(NAME(words) exact) {
  const WORD infinity = (WORD)(sizeof(T) == 4 ? 0x7f800000 : 0x7ff0000000000000);
  const WORD nan = infinity + 1;
  if (!NAME(is_float)()) return exact;
  const NAME(words) magnitude = exact ^ NAME(signs)(exact);
  const NAME(words) is_zero = NAME(signs)(magnitude - 1);
  const NAME(words) is_nan = NAME(signs)(infinity - magnitude);
  return (exact & ~(is_zero | is_nan)) | (is_nan & nan);
}

/* Gives whether any key differs from its exact one. */
HELPER int NAME(encode)(WORD* keys, const T* x, int64_t count, WORD flip) {
  NAME(words) changes = {0};
  WORD lanes[NAME(keys_at_once)], changed = 0;
  int64_t i = 0;
  for (; i + NAME(keys_at_once) <= count; i += NAME(keys_at_once)) {
    const NAME(words) exact = NAME(exact_keys)(x + i, NAME(keys_at_once));
    changes |= exact ^ NAME(with_ties)(exact);
    *(NAME(words)*)(keys + i) = NAME(with_ties)(exact) ^ flip;
  }
  for (; i < count; ++i) {
    const NAME(words) exact = NAME(exact_keys)(x + i, 1), key = NAME(with_ties)(exact) ^ flip;
    changes |= exact ^ NAME(with_ties)(exact);
    BUILTIN(memcpy)(keys + i, &key, sizeof(WORD));
  }
  BUILTIN(memcpy)(lanes, &changes, sizeof lanes);
  CT_UNROLLED for (int lane = 0; lane < NAME(keys_at_once); ++lane) changed |= lanes[lane];
  return changed != 0;
}

CT_INLINE void NAME(decode_few)(T* x, const WORD* keys, size_t count, WORD flip) {
  NAME(words) words = {0};
  BUILTIN(memcpy)(&words, keys, count * sizeof(WORD));
  const NAME(bits) bits = CT_CONVERT(NAME(reordered)(words ^ flip), NAME(bits));
  BUILTIN(memcpy)(x, &bits, count * sizeof(T));
}

HELPER void NAME(decode)(T* x, const WORD* keys, int64_t count, WORD flip) {
  int64_t i = 0;
  for (; i + NAME(keys_at_once) <= count; i += NAME(keys_at_once))
    NAME(decode_few)(x + i, keys + i, NAME(keys_at_once), flip);
  for (; i < count; ++i) NAME(decode_few)(x + i, keys + i, 1, flip);
}
