#include "substitution.inc"

/* n: the shapes of a and b, then whether a is transposed, is lower, and has a unit diagonal. */
static void NAME(solve_triangular)(const void* const* in, void* const* out, const int64_t* n,
                                   void* scratch) {
  const int64_t size = n[0], columns = n[3], transposed = n[4];
  const NAME(triangle) a = {(const T*)in[0],       transposed ? 1 : size,
                            transposed ? size : 1, size,
                            n[5] != transposed,    n[6]};
  NAME(copy)((T*)out[0], (const T*)in[1], size * columns);
  NAME(substitute)(a, (T*)out[0], columns, (T*)scratch);
}
