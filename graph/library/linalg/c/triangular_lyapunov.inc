#include "rows.inc"

/* Bartels and Stewart's substitution. With h in Schur form, it solves h y + y h' = c, or else
   y - h y h' = c, for one block of y at a time, from the last. */

/* The side of the diagonal block that ends before row `end`. */
HELPER int NAME(block_before)(const T* h, int64_t size, int64_t end) {
  return end > 1 && h[(end - 1) * size + end - 2] != 0 ? 2 : 1;
}

/* Solves up to four equations, whose right sides and solutions stand in the last column. Gives 0 if
   they are singular. */
HELPER int NAME(solve_few)(T (*a)[5], int count) {
  for (int j = 0; j < count; ++j) {
    int best = j;
    for (int i = j + 1; i < count; ++i) best = ABS(a[i][j]) > ABS(a[best][j]) ? i : best;
    NAME(swap)(a[j], a[best], 5);
    if (a[j][j] == 0) return 0;
    for (int i = j + 1; i < count; ++i) NAME(axpy)(a[i], -a[i][j] / a[j][j], a[j], 5);
  }
  for (int j = count - 1; j >= 0; --j) {
    for (int k = j + 1; k < count; ++k) a[j][4] -= a[j][k] * a[k][4];
    a[j][4] /= a[j][j];
  }
  return 1;
}

/* Solves for the block of y at (top, left). The rows below have been taken from its right side.
   Also gives that block of y h', in `turned`. */
HELPER int NAME(solve_block)(const T* h, T* y, T* turned, int64_t size, int64_t top, int rows,
                             int64_t left, int columns, int is_discrete) {
  const T *p = h + top * (size + 1), *q = h + left * (size + 1);
  T *own = y + top * size + left, known[2][2], equations[4][5] = {{0}};
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      known[i][j] =
          NAME(dot)(own + i * size + columns, q + j * size + columns, size - left - columns);
    }
  }
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      T* equation = equations[i * columns + j];
      equation[4] = own[i * size + j] - (is_discrete ? 0 : known[i][j]);
      for (int k = 0; k < rows; ++k) {
        if (is_discrete) equation[4] += p[i * size + k] * known[k][j];
        for (int l = 0; l < columns; ++l) {
          const T down = p[i * size + k], across = q[j * size + l];
          equation[k * columns + l] = is_discrete ? (T)(k == i && l == j) - down * across
                                                  : (l == j ? down : 0) + (k == i ? across : 0);
        }
      }
    }
  }
  if (!NAME(solve_few)(equations, rows * columns)) return 0;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      own[i * size + j] = equations[i * columns + j][4];
      for (int l = 0; l < columns; ++l)
        known[i][j] += equations[i * columns + l][4] * q[j * size + l];
      turned[(top + i) * size + left + j] = known[i][j];
    }
  }
  return 1;
}

/* n: the shapes of h and c, and whether the equation is the discrete one. */
HELPER void NAME(triangular_lyapunov)(const void* const* in, void* const* out, const int64_t* n,
                                      void* scratch) {
  const int64_t size = n[0];
  const int is_discrete = n[4] != 0;
  const T* h = (const T*)in[0];
  T *y = (T*)out[0], *turned = (T*)scratch;
  NAME(copy)(y, (const T*)in[1], size * size);
  for (int64_t bottom = size, top; bottom > 0; bottom = top) {
    const int rows = NAME(block_before)(h, size, bottom);
    top = bottom - rows;
    for (int64_t k = bottom; k < size; ++k) {
      for (int64_t i = top; i < bottom; ++i) {
        const T factor = is_discrete ? h[i * size + k] : -h[i * size + k];
        NAME(axpy)(y + i * size, factor, (is_discrete ? turned : y) + k * size, size);
      }
    }
    for (int64_t right = size, left; right > 0; right = left) {
      const int columns = NAME(block_before)(h, size, right);
      left = right - columns;
      if (!NAME(solve_block)(h, y, turned, size, top, rows, left, columns, is_discrete)) {
        NAME(fill)(y, (T)CT_NAN, size * size);
        return;
      }
    }
  }
}
