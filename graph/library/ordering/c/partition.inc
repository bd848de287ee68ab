/* Copies keys so that those above a pivot come last, with no branch. Part of quicksort.inc. */
#if CT_LANES == 16 && defined(__AVX512F__)
#define ARRANGES 1

/* One bit for each 32-bit part of the mask. */
CT_INLINE unsigned OWN(bits_of)(KEYS mask) {
  const OWN(parts) zero = {0};
  return __builtin_ia32_cmpd512_mask((OWN(parts))mask, zero, 4 /* not equal */, 0xffff);
}

/* The keys of `last` at the back, and the others at the front, where the first lanes lead. */
CT_INLINE KEYS OWN(arranged)(KEYS keys, unsigned last) {
  const OWN(parts) parts = (OWN(parts))keys;
  const OWN(parts) packed = __builtin_ia32_compresssi512_mask(parts, parts, (uint16_t)last);
  const OWN(parts) back = (OWN(parts))SHUFFLE(packed, packed, PARTNER, LANES - 1);
  return (KEYS)__builtin_ia32_compresssi512_mask(parts, back, (uint16_t)~last);
}
#elif CT_LANES == 8 && defined(__AVX2__)
#define ARRANGES 1

CT_INLINE unsigned OWN(bits_of)(KEYS mask) {
  typedef float floats __attribute__((vector_size(32)));
  return (unsigned)__builtin_ia32_movmskps256((floats)mask);
}

/* The table has an order of the parts for each mask, as one hexadecimal digit per part. An order is
   built outwards from parts 6 and 7: parts i and i + 1 each go to its front or its back, and stay
   together if they are one key. */
#define FRONT(order, i) ((order) << 8 | (0x10u + 0x11u * (i)))
#define SWAPPED(order, i) ((order) << 4 | ((i) + 1u) | (unsigned)(i) << (28 - 4 * (i)))
#define APART(order, i) ((order) << 4 | (i) | ((i) + 1u) << (28 - 4 * (i)))
#define BACK(order, i) ((order) | (0x10u + 0x11u * (i)) << (24 - 4 * (i)))
#define FROM_0(x) FRONT(x, 0), SWAPPED(x, 0), APART(x, 0), BACK(x, 0)
#define FROM_2(x) \
  FROM_0(FRONT(x, 2)), FROM_0(SWAPPED(x, 2)), FROM_0(APART(x, 2)), FROM_0(BACK(x, 2))
#define FROM_4(x) \
  FROM_2(FRONT(x, 4)), FROM_2(SWAPPED(x, 4)), FROM_2(APART(x, 4)), FROM_2(BACK(x, 4))

CT_INLINE KEYS OWN(arranged)(KEYS keys, unsigned last) {
  static const uint32_t orders[256] = {FROM_4(0x76u), FROM_4(0x67u), FROM_4(0x76u), FROM_4(0x76u)};
  const OWN(parts) zero = {0}, digits = {0, 4, 8, 12, 16, 20, 24, 28};
  const OWN(parts) order = (zero + (int32_t)orders[last]) >> digits;
  return (KEYS)__builtin_ia32_permvarsi256((OWN(parts))keys, order);
}

#undef FRONT
#undef SWAPPED
#undef APART
#undef BACK
#undef FROM_0
#undef FROM_2
#undef FROM_4
#endif

/* Gives how many keys are at most the pivot. Each key, or vector of them, is written to both ends
   of the gap that remains, and what does not belong at an end is overwritten later. */
static int64_t OWN(partition)(KEY* to, const KEY* from, int64_t count, KEY pivot) {
  KEY *front = to, *back = to + count;
#ifdef ARRANGES
  /* The odd keys go first, so that the last vector fills the gap exactly. */
  int64_t taken = (count - 1) % LANES + 1;
  unsigned is_taken = (2u << (taken * PARTS - 1)) - 1;
  for (const KEY* const end = from + count; from < end;) {
    const KEYS keys = *(const KEYS*)from;
    const unsigned last = OWN(bits_of)((KEYS)(keys > pivot)) & is_taken;
    const int64_t above = (int64_t)((uint64_t)__builtin_popcount(last) / PARTS);
    *(KEYS*)front = *(KEYS*)(back - LANES) = OWN(arranged)(keys, last);
    front += taken - above, back -= above, from += taken;
    taken = LANES, is_taken = ~0u;
  }
#else
  for (int64_t i = 0; i < count; ++i) {
    const int64_t above = from[i] > pivot;
    *front = back[-1] = from[i];
    front += 1 - above, back -= above;
  }
#endif
  return front - to;
}

#undef ARRANGES
