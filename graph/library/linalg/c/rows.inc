#pragma once
#include "vector.inc"

/* Operations on runs of `n` adjacent elements. Their tails start from a counter of their own, or
 * GCC warns of overflow in those that a constant `n` leaves empty. */

HELPER void NAME(fill)(T* x, T value, int64_t n) {
  const VECTOR zero = {0}, values = value - zero;
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) AT(x + i) = values;
  for (int64_t i = whole; i < n; ++i) x[i] = value;
}

HELPER void NAME(copy)(T* y, const T* x, int64_t n) {
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) AT(y + i) = LOAD(x + i);
  for (int64_t i = whole; i < n; ++i) y[i] = x[i];
}

HELPER void NAME(scale)(T* x, T factor, int64_t n) {
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) AT(x + i) *= factor;
  for (int64_t i = whole; i < n; ++i) x[i] *= factor;
}

HELPER void NAME(divide)(T* x, T divisor, int64_t n) {
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) AT(x + i) /= divisor;
  for (int64_t i = whole; i < n; ++i) x[i] /= divisor;
}

HELPER void NAME(swap)(T* x, T* y, int64_t n) {
  const int64_t whole = n - n % WIDTH;
  if (x == y) return;
  for (int64_t i = 0; i < whole; i += WIDTH) {
    const VECTOR old = LOAD(x + i);
    AT(x + i) = LOAD(y + i);
    AT(y + i) = old;
  }
  for (int64_t i = whole; i < n; ++i) {
    const T old = x[i];
    x[i] = y[i];
    y[i] = old;
  }
}

/* y += a x */
HELPER void NAME(axpy)(T* y, T a, const T* x, int64_t n) {
  const int64_t whole = n - n % WIDTH;
  for (int64_t i = 0; i < whole; i += WIDTH) AT(y + i) += a * LOAD(x + i);
  for (int64_t i = whole; i < n; ++i) y[i] += a * x[i];
}

/* The sum of a vector's elements. */
HELPER T NAME(total)(const VECTOR* x) {
  T lanes[WIDTH], sum = 0;
  AT(lanes) = *x;
  for (int64_t lane = 0; lane < WIDTH; ++lane) sum += lanes[lane];
  return sum;
}

HELPER T NAME(dot)(const T* x, const T* y, int64_t n) {
  T sum = 0;
  const int64_t whole = n - n % (2 * WIDTH);
  if (whole > 0) {
    VECTOR even = {0}, odd = {0};
    for (int64_t i = 0; i < whole; i += 2 * WIDTH) {
      even += LOAD(x + i) * LOAD(y + i);
      odd += LOAD(x + i + WIDTH) * LOAD(y + i + WIDTH);
    }
    even += odd;
    sum = NAME(total)(&even);
  }
  for (int64_t i = whole; i < n; ++i) sum += x[i] * y[i];
  return sum;
}

/* `x` has that many rows and columns. */
HELPER void NAME(transpose)(T* y, const T* x, int64_t rows, int64_t columns) {
  for (int64_t band = 0; band < rows; band += 16) {
    const int64_t end = band + 16 < rows ? band + 16 : rows;
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = band; i < end; ++i) y[j * rows + i] = x[i * columns + j];
    }
  }
}

/* Row i of the upper triangle of (x + x') / 2, with zeros before it. */
HELPER void NAME(symmetric_row)(T* y, const T* x, int64_t n, int64_t i) {
  NAME(fill)(y + i * n, 0, i);
  for (int64_t j = i; j < n; ++j) {
    const T above = x[i * n + j], below = x[j * n + i];
    y[i * n + j] = above == below ? above : above / 2 + below / 2;
  }
}
