#if CT_LANES > 1 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
/* A bit for each of 64 bytes, which is set unless the byte is 0. */
CT_INLINE uint64_t NAME(nonzero_bits)(const unsigned char* bytes) {
  const uint64_t lows = 0x7f7f7f7f7f7f7f7f;
  uint64_t bits = 0;
  CT_UNROLLED for (int i = 0; i < 64; i += 8) {
    uint64_t word;
    __builtin_memcpy(&word, bytes + i, sizeof word);
    const uint64_t tops = (((word & lows) + lows) | word) & ~lows;
    /* The product has the top bit of every byte in its own top byte. */
    bits |= tops * 0x0002040810204081 >> 56 << i;
  }
  return bits;
}

/* Writes `first` plus the number of each set bit, and up to four more. It goes by groups of four
   bits, with no branch. */
CT_INLINE void NAME(write_many_positions)(int64_t* places, uint64_t bits, int64_t first) {
  typedef int64_t four __attribute__((vector_size(32), aligned(8)));
  static const four positions[16] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                     {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                     {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
  four offset = {first, first, first, first};
  CT_UNROLLED for (int group = 0; group < 16; ++group, offset += 4, bits >>= 4) {
    *(four*)places = positions[bits & 15] + offset;
    places += __builtin_popcountll(bits & 15);
  }
}
#endif

/* The positions of the first elements that are not 0, and then zeros if there are too few.
   n: the length, and how many. */
static void NAME(nonzero)(const void* const* in, void* const* out, const int64_t* n,
                          void* scratch) {
  const T* x = (const T*)in[0];
  const int64_t length = n[0], wanted = n[1];
  int64_t *places = (int64_t*)out[0], found = 0, i = 0;
  (void)scratch;
#if CT_LANES > 1 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  for (; sizeof(T) == 1 && i + 64 <= length && found < wanted; i += 64) {
    uint64_t bits = NAME(nonzero_bits)((const unsigned char*)x + i);
    const int64_t count = __builtin_popcountll(bits);
    if (count > 8 && found + count + 4 <= wanted) {
      NAME(write_many_positions)(places + found, bits, i);
      found += count;
      continue;
    }
    for (; bits != 0 && found < wanted; bits &= bits - 1)
      places[found++] = i + __builtin_ctzll(bits);
  }
#endif
  for (; i < length && found < wanted; ++i) {
    places[found] = i;
    found += x[i] != 0;
  }
  while (found < wanted) places[found++] = 0;
}
