#pragma once
#include "substitution.inc"

/* n: the shapes of a and b, then whether a is transposed, is lower, and has a unit diagonal. */
HELPER NAME(triangle) NAME(given_triangle)(const T* values, const int64_t* n) {
  const int64_t size = n[0], transposed = n[4];
  const int64_t row = transposed ? 1 : size, column = transposed ? size : 1;
  const NAME(triangle) a = {values, row, column, size, n[5] != transposed, n[6]};
  return a;
}

HELPER void NAME(solve_triangular)(const void* const* in, void* const* out, const int64_t* n,
                                   void* scratch) {
  NAME(copy)((T*)out[0], (const T*)in[1], n[0] * n[3]);
  NAME(substitute)(NAME(given_triangle)((const T*)in[0], n), (T*)out[0], n[3], (T*)scratch);
}
