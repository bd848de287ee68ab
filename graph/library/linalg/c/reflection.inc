#pragma once
#include "rows.inc"

HELPER T NAME(largest)(const T* x, int64_t n) {
  T largest = 0;
  for (int64_t i = 0; i < n; ++i) {
    if (IS_NAN(x[i])) return x[i];
    if (ABS(x[i]) > largest) largest = ABS(x[i]);
  }
  return largest;
}

/* Divides x by a power of two that makes its squares safe, and gives that. NaN unless x is finite.
 */
HELPER T NAME(rescale)(T* x, int64_t n) {
  const T largest = NAME(largest)(x, n);
  T unit = 1;
  if (IS_NAN(largest - largest)) return (T)CT_NAN;
  while (largest > unit * 1024) unit *= 1024;
  while (largest > 0 && largest * 1024 < unit) unit /= 1024;
  if (unit != 1) NAME(divide)(x, unit, n);
  return unit;
}

/* Replaces x by the v, beginning with 1, for which I - weight v v' turns x into (head, 0, 0...).
   Gives the head. */
HELPER T NAME(make_reflection)(T* x, int64_t n, T* weight) {
  T tail = NAME(dot)(x + 1, x + 1, n - 1), head = x[0], unit = 1;
  *weight = 0;
  if (tail != 0 || NAME(largest)(x + 1, n - 1) != 0) {
    if (!(tail > SMALL && tail + head * head < 1 / SMALL)) {
      unit = NAME(rescale)(x, n);
      tail = NAME(dot)(x + 1, x + 1, n - 1);
    }
    head = SQRT(tail + x[0] * x[0]);
    if (x[0] >= 0) head = -head;
    *weight = (head - x[0]) / head;
    NAME(divide)(x + 1, x[0] - head, n - 1);
  }
  x[0] = 1;
  return head * unit;
}

/* Reflects the first `n` elements of four rows, which share each load of v. */
HELPER void NAME(reflect_four)(T* a, int64_t stride, const T* v, int64_t n, T weight) {
  T *b = a + stride, *c = b + stride, *d = c + stride, lanes[4 * WIDTH];
  T ta = 0, tb = 0, tc = 0, td = 0;
  VECTOR sa = {0}, sb = sa, sc = sa, sd = sa;
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) {
    const VECTOR x = LOAD(v + i);
    sa += x * LOAD(a + i), sb += x * LOAD(b + i), sc += x * LOAD(c + i), sd += x * LOAD(d + i);
  }
  AT(lanes) = sa, AT(lanes + WIDTH) = sb, AT(lanes + 2 * WIDTH) = sc, AT(lanes + 3 * WIDTH) = sd;
  for (int64_t i = whole; i < n; ++i) {
    ta += v[i] * a[i], tb += v[i] * b[i], tc += v[i] * c[i], td += v[i] * d[i];
  }
  for (const T* lane = lanes; lane < lanes + WIDTH; ++lane) {
    ta += lane[0], tb += lane[WIDTH], tc += lane[2 * WIDTH], td += lane[3 * WIDTH];
  }
  ta *= weight, tb *= weight, tc *= weight, td *= weight;
  for (int64_t i = 0; i < whole; i += WIDTH) {
    const VECTOR x = LOAD(v + i);
    AT(a + i) -= ta * x, AT(b + i) -= tb * x, AT(c + i) -= tc * x, AT(d + i) -= td * x;
  }
  for (int64_t i = whole; i < n; ++i) {
    const T x = v[i];
    a[i] -= ta * x, b[i] -= tb * x, c[i] -= tc * x, d[i] -= td * x;
  }
}

/* Reflects the elements from `first` on of rows [begin, end), each of `length` elements like v. */
HELPER void NAME(reflect)(T* rows, int64_t begin, int64_t end, int64_t length, const T* v,
                          int64_t first, T weight) {
  const int64_t n = length - first;
  if (weight == 0) return;
  for (; begin + 4 <= end; begin += 4) {
    NAME(reflect_four)(rows + begin * length + first, length, v + first, n, weight);
  }
  for (; begin < end; ++begin) {
    T* row = rows + begin * length + first;
    NAME(axpy)(row, -weight * NAME(dot)(row, v + first, n), v + first, n);
  }
}

/* The first `rows` columns of the product of reflections, as rows. The k-th reflection is in row k
   of `vectors`, from element k + offset on. */
HELPER void NAME(multiply_reflections)(T* q, int64_t rows, int64_t length, const T* vectors,
                                       const T* weights, int64_t count, int64_t offset) {
  NAME(fill)(q, 0, rows * length);
  for (int64_t i = 0; i < rows; ++i) q[i * length + i] = 1;
  for (int64_t k = count - 1; k >= 0; --k) {
    NAME(reflect)(q, k + offset, rows, length, vectors + k * length, k + offset, weights[k]);
  }
}
