/* Plain models of the narrow matrix units' instructions, as Intel's and Arm's manuals define them.
 * Emitted code that is built with this header runs any row of the table on any machine. */
#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#define CT_MODELLED
#define MODEL static __attribute__((unused))

MODEL void dot_bytes(void *sums, const void *a, const void *b, size_t bytes) {
  for (size_t i = 0; i < bytes; ++i) {
    uint32_t sum;
    memcpy(&sum, (char *)sums + i / 4 * 4, 4);
    sum += (uint32_t)(((const uint8_t *)a)[i] * ((const int8_t *)b)[i]);
    memcpy((char *)sums + i / 4 * 4, &sum, 4);
  }
}

MODEL float flushed(float x) { return fpclassify(x) == FP_SUBNORMAL ? 0 : x; }

MODEL float half_at(const void *halves, size_t index) {
  uint16_t half;
  memcpy(&half, (const char *)halves + 2 * index, 2);
  const uint32_t bits = (uint32_t)half << 16;
  float x;
  memcpy(&x, &bits, 4);
  return flushed(x);
}

MODEL void dot_halves(void *sums, const void *a, const void *b, size_t bytes) {
  for (size_t i = 0; i < bytes / 2; ++i) {
    float sum;
    memcpy(&sum, (char *)sums + i / 2 * 4, 4);
    sum = flushed(fmaf(half_at(a, i ^ 1), half_at(b, i ^ 1), sum));
    memcpy((char *)sums + i / 2 * 4, &sum, 4);
  }
}

MODEL void saturated_pairs(void *to, const void *a, const void *b, size_t bytes) {
  for (size_t i = 0; i < bytes; i += 2) {
    const uint8_t *x = (const uint8_t *)a + i;
    const int8_t *y = (const int8_t *)b + i;
    const int sum = x[0] * y[0] + x[1] * y[1];
    const int16_t kept = (int16_t)(sum > 32767 ? 32767 : sum < -32768 ? -32768 : sum);
    memcpy((char *)to + i, &kept, 2);
  }
}

MODEL void short_pairs(void *to, const void *a, const void *b, size_t bytes) {
  for (size_t i = 0; i < bytes; i += 4) {
    int16_t x[2], y[2];
    memcpy(x, (const char *)a + i, 4);
    memcpy(y, (const char *)b + i, 4);
    const uint32_t sum = (uint32_t)(x[0] * y[0]) + (uint32_t)(x[1] * y[1]);
    memcpy((char *)to + i, &sum, 4);
  }
}

#define CT_vpdpbusd(sums, a, b) dot_bytes(&(sums), &(a), &(b), sizeof(a))
#define CT_vex_vpdpbusd CT_vpdpbusd
#define CT_vdpbf16ps(sums, a, b) dot_halves(&(sums), &(a), &(b), sizeof(a))
#define CT_vpmaddubsw(to, a, b) saturated_pairs(&(to), &(a), &(b), sizeof(a))
#define CT_vpmaddwd(to, a, b) short_pairs(&(to), &(a), &(b), sizeof(a))

MODEL uint32_t tiles[8][16][16];
MODEL int is_configured;

/* The models below assume the first palette, with every register whole. */
MODEL void CT_ldtilecfg(const uint8_t *config) {
  uint8_t whole[64] = {1};
  for (int i = 0; i < 8; ++i) whole[16 + 2 * i] = 64, whole[48 + i] = 16;
  assert(memcmp(config, whole, sizeof whole) == 0);
  memset(tiles, 0, sizeof tiles);
  is_configured = 1;
}

MODEL void CT_tilerelease(void) { is_configured = 0; }

MODEL void CT_tilezero(int tile) {
  assert(is_configured);
  memset(tiles[tile], 0, sizeof tiles[tile]);
}

MODEL void CT_tileloadd(int tile, const void *from, int64_t stride) {
  assert(is_configured);
  for (int i = 0; i < 16; ++i) memcpy(tiles[tile][i], (const char *)from + i * stride, 64);
}

MODEL void CT_tilestored(int tile, void *to, int64_t stride) {
  assert(is_configured);
  for (int i = 0; i < 16; ++i) memcpy((char *)to + i * stride, tiles[tile][i], 64);
}

MODEL void multiply_tiles(int sums, int a, int b,
                          void (*dot)(void *, const void *, const void *, size_t)) {
  assert(is_configured && sums != a && sums != b && a != b);
  for (int i = 0; i < 16; ++i) {
    for (int k = 0; k < 16; ++k) {
      for (int j = 0; j < 16; ++j) dot(&tiles[sums][i][j], &tiles[a][i][k], &tiles[b][k][j], 4);
    }
  }
}

#define CT_tdpbusd(sums, a, b) multiply_tiles(sums, a, b, dot_bytes)
#define CT_tdpbf16ps(sums, a, b) multiply_tiles(sums, a, b, dot_halves)
