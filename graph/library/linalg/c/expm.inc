#pragma once
#include "reflection.inc"

/* The exponential of a jet, which exponential.cpp explains. A Taylor series gives that of x / 2^s,
   which is then squared s times. */

/* c += a b, for single matrices. */
typedef void (*NAME(multiplier))(const void* team, T* c, const T* a, const T* b, int64_t size);

typedef struct {
  int64_t parts, size;
  NAME(multiplier) add_product;
  const void* team;
} NAME(jets);

/* c += a b. The bits of a part's number say which infinitesimals it is the factor of. */
CT_INLINE void NAME(add_jet_product)(NAME(jets) jets, T* c, const T* a, const T* b) {
  const int64_t area = jets.size * jets.size;
  for (int64_t part = 0; part < jets.parts; ++part) {
    for (int64_t left = 0; left <= part; ++left) {
      if ((left & part) != left) continue;
      jets.add_product(jets.team, c + part * area, a + left * area, b + (part - left) * area,
                       jets.size);
    }
  }
}

/* Gives s, and the first four powers of x / 2^s. The norms of powers choose s, since the norm of a
   matrix that is far from normal says little about how its series converges. */
CT_INLINE int NAME(scaled_powers)(NAME(jets) jets, T* powers, const T* x, T largest) {
  const int64_t area = jets.size * jets.size, count = jets.parts * area;
  int squarings = 0;
  T unit = 1, third, fourth, factor = 1;
  /* First only so far that the squared norms cannot overflow. */
  for (; largest * unit * (T)jets.size > 16384; unit /= 2) ++squarings;
  NAME(fill)(powers, 0, 4 * count);
  NAME(axpy)(powers, unit, x, count);
  for (int k = 1; k < 4; ++k) {
    NAME(add_jet_product)(jets, powers + k * count, powers + (k - 1) * count, powers);
  }
  third = NAME(dot)(powers + 2 * count, powers + 2 * count, area);
  fourth = NAME(dot)(powers + 3 * count, powers + 3 * count, area);
  /* The powers then grow by at most 1.25 each. */
  for (unit = 1; third > (T)3.8 || fourth > (T)5.9; unit /= 2) {
    third /= 64, fourth /= 256, ++squarings;
  }
  for (int k = 0; k < 4; ++k) NAME(scale)(powers + k * count, factor *= unit, count);
  return squarings;
}

/* y = exp(x) - I, by Horner's rule in the fourth power. */
CT_INLINE void NAME(taylor_series)(NAME(jets) jets, T* y, const T* powers, T* next) {
  static const T coefficients[] = {/* 1 / k!, from k = 1. */
                                   1,
                                   (T)(1 / 2.),
                                   (T)(1 / 6.),
                                   (T)(1 / 24.),
                                   (T)(1 / 120.),
                                   (T)(1 / 720.),
                                   (T)(1 / 5040.),
                                   (T)(1 / 40320.),
                                   (T)(1 / 362880.),
                                   (T)(1 / 3628800.),
                                   (T)(1 / 39916800.),
                                   (T)(1 / 479001600.),
                                   (T)(1 / 6227020800.),
                                   (T)(1 / 87178291200.),
                                   (T)(1 / 1307674368e3),
                                   (T)(1 / 20922789888e3),
                                   (T)(1 / 355687428096e3),
                                   (T)(1 / 6402373705728e3),
                                   (T)(1 / 121645100408832e3),
                                   (T)(1 / 243290200817664e4),
                                   (T)(1 / 5109094217170944e4),
                                   (T)(1 / 112400072777760768e4),
                                   (T)(1 / 2585201673888497664e4),
                                   (T)(1 / 62044840173323943936e4)};
  const int64_t count = jets.parts * jets.size * jets.size;
  /* Each derivative takes one term off the series. */
  const int degree = (sizeof(T) == 8 ? 20 : 12) + (jets.parts > 2 ? 4 : 0);
  for (int first = degree - 4; first >= 0; first -= 4) {
    NAME(fill)(next, 0, count);
    for (int k = 3; k >= 0; --k) {
      NAME(axpy)(next, coefficients[first + k], powers + k * count, count);
    }
    if (first + 4 < degree) NAME(add_jet_product)(jets, next, y, powers + 3 * count);
    NAME(copy)(y, next, count);
  }
}

/* Squares I + y so many times. The 1 of a diagonal element is kept apart, in `ones`, until the
   element falls below 1/2. So a slow mode keeps its digits beside a fast one, and so does a result
   that has decayed. */
CT_INLINE void NAME(square_up)(NAME(jets) jets, T* y, int squarings, T* next, T* ones) {
  const int64_t size = jets.size, count = jets.parts * size * size;
  for (int64_t i = 0; i < size; ++i) ones[i] = 1;
  for (; squarings > 0; --squarings) {
    for (int64_t i = 0; i < size; ++i) {
      const T moved = y[i * size + i] < (T)-0.5 ? ones[i] : 0;
      y[i * size + i] += moved, ones[i] -= moved;
    }
    for (int64_t part = 0; part < jets.parts; ++part) {
      for (int64_t i = 0; i < size; ++i) {
        const int64_t row = (part * size + i) * size;
        for (int64_t j = 0; j < size; ++j) next[row + j] = (ones[i] + ones[j]) * y[row + j];
      }
    }
    NAME(add_jet_product)(jets, next, y, y);
    NAME(copy)(y, next, count);
  }
  for (int64_t i = 0; i < size; ++i) y[i * size + i] += ones[i];
}

/* `work` holds five jets and a row. */
CT_INLINE void NAME(exponentiate)(NAME(jets) jets, T* y, const T* x, T* work) {
  const int64_t count = jets.parts * jets.size * jets.size;
  T largest;
  int squarings;
  if (count == 0) return;
  largest = NAME(largest)(x, jets.size * jets.size);
  if (IS_NAN(largest - largest)) {
    NAME(fill)(y, (T)CT_NAN, count);
    return;
  }
  squarings = NAME(scaled_powers)(jets, work, x, largest);
  NAME(taylor_series)(jets, y, work, work + 4 * count);
  NAME(square_up)(jets, y, squarings, work + 4 * count, work + 5 * count);
}

CT_INLINE void NAME(add_small_product)(const void* team, T* c, const T* a, const T* b,
                                       int64_t size) {
  (void)team;
  /* Loops of two steps would cost more than their arithmetic. */
  if (size == 2) {
    T sums[4];
    CT_UNROLLED for (int e = 0; e < 4; ++e) {
      sums[e] = c[e] + a[e & 2] * b[e & 1] + a[e | 1] * b[e | 2];
    }
    CT_UNROLLED for (int e = 0; e < 4; ++e) c[e] = sums[e];
    return;
  }
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t k = 0; k < size; ++k)
      NAME(axpy)(c + i * size, a[i * size + k], b + k * size, size);
  }
}

CT_INLINE void NAME(expm)(const void* const* in, void* const* out, const int64_t* n,
                          void* scratch) {
  const NAME(jets) jets = {n[0], n[1], NAME(add_small_product), 0};
  NAME(exponentiate)(jets, (T*)out[0], (const T*)in[0], (T*)scratch);
}
