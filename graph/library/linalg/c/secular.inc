#pragma once
#include "rows.inc"

/* The eigenvalues of diag(p) + z z' are the roots x of 1 + sum z[i]^2 / (p[i] - x). One lies
   between each two poles p[i], and one after the last. The poles are the d[i], which ascend
   strictly, or for singular values their squares. A root is kept as an offset from the nearer
   pole, so that its distance from every pole is known to full relative accuracy. */
typedef struct {
  T *d, *z, *origins, *offsets;
  int64_t count;
  /* 1 if the poles are squares, and otherwise 0. */
  T squared;
} NAME(secular);

/* The pole of a minus the pole of b. For squares it is (a - b) (a + b), which does not cancel. The
   loops below spell it out for vectors. */
HELPER T NAME(gap)(T squared, T a, T b) { return (a - b) * (squared * (a + b) + (1 - squared)); }

typedef struct {
  T value, slope;
} NAME(terms);

/* The sum of the terms from `begin` to `end` at an offset from the origin, and its derivative. */
HELPER NAME(terms) NAME(sum_terms)(const NAME(secular)* s, int64_t begin, int64_t end, T origin,
                                   T offset) {
  const int64_t whole = end - (end - begin) % WIDTH;
  const T squared = s->squared, base = squared * origin + (1 - squared);
  VECTOR values = {0}, slopes = values;
  NAME(terms) sum = {0, 0};
  for (int64_t i = begin; i < whole; i += WIDTH) {
    const VECTOR d = LOAD(s->d + i), z = LOAD(s->z + i);
    const VECTOR ratio = z / ((d - origin) * (squared * d + base) - offset);
    values += z * ratio, slopes += ratio * ratio;
  }
  if (whole > begin) sum.value = NAME(total)(&values), sum.slope = NAME(total)(&slopes);
  for (int64_t i = whole; i < end; ++i) {
    const T ratio = s->z[i] / (NAME(gap)(squared, s->d[i], origin) - offset);
    sum.value += s->z[i] * ratio, sum.slope += ratio * ratio;
  }
  return sum;
}

/* The root of c - weight / t + w / (other - t), where c and w give all but the middle term this
   value and slope at x. It lies between 0 and `other`, or for the last root beyond 0. */
HELPER T NAME(model_root)(T x, T weight, NAME(terms) rest, T other, int is_last) {
  const T pull = rest.slope * (other - x), b = other * rest.value - pull * x + weight;
  const T quadratic = other * (rest.value - pull) / b, constant = weight / b;
  const T half_sum = (1 + SQRT(ABS(1 - 4 * quadratic * constant))) / 2;
  return other * ((b > 0) != is_last ? constant / half_sum : half_sum / quadratic);
}

/* Finds root j, of two or more. A model with the two nearest poles proposes each step, and a
   bracket takes over where that fails. */
OUTLINED void NAME(find_root)(const NAME(secular)* s, int64_t j) {
  const int is_last = j == s->count - 1;
  const T nearest = NAME(gap)(s->squared, s->d[is_last ? j - 1 : j + 1], s->d[j]);
  T low = 0, high = is_last ? 2 * NAME(dot)(s->z, s->z, s->count) : nearest;
  T x = high / 2, other = nearest, before = 0;
  int64_t pole = j;
  int lumps_poles = 0;
  for (int step = 0; step < 400; ++step) {
    const NAME(terms) below = NAME(sum_terms)(s, 0, pole, s->d[pole], x);
    const NAME(terms) above = NAME(sum_terms)(s, pole + 1, s->count, s->d[pole], x);
    T weight = s->z[pole] * s->z[pole], next;
    NAME(terms) rest = {1 + below.value + above.value, below.slope + above.slope};
    const T f = rest.value - weight / x;
    const int is_slow = step > 1 && 10 * ABS(f) > ABS(before);
    if (ABS(f) <= 2 * EPSILON * (1 - below.value + above.value + ABS(weight / x))) break;
    if (step == 0 && f < 0 && !is_last) { /* The root is nearer to the pole above. */
      pole = j + 1, other = -other, x = -x, low = other, high = 0;
      continue;
    }
    if (f < 0) low = x;
    if (f > 0) high = x;
    /* The origin's own weight suits most roots. If steps are slow, the poles behind it matter more,
       and are lumped with it. */
    if (is_slow && f * before > 0) lumps_poles = !lumps_poles;
    if (lumps_poles && !is_last) {
      const T behind = pole == j ? below.slope : above.slope;
      weight += behind * x * x, rest.value += behind * x;
      rest.slope = pole == j ? above.slope : below.slope;
    }
    /* All poles lie below the last root, and act like one at their centre of mass. */
    if (is_last) {
      const T centre = x + below.value / below.slope;
      other = centre < nearest ? centre : nearest;
    }
    before = f;
    next = NAME(model_root)(x, weight, rest, other, is_last);
    if (ABS(next - x) <= EPSILON * ABS(x) || high - low <= 2 * EPSILON * ABS(x)) break;
    if (!(next > low && next < high) || (is_slow && step > 12 && step % 4 == 0)) {
      /* Bisects the exponent, since a root may be very near its pole. */
      const T mean = SQRT(ABS(low)) * SQRT(ABS(high));
      next = mean == 0 ? (low + high) / 16 : x < 0 ? -mean : mean;
    }
    x = next;
  }
  s->origins[j] = s->d[pole], s->offsets[j] = x;
}

/* The product, over some j, of pole i's distance from root j over its distance from pole j. */
HELPER T NAME(multiply_ratios)(const NAME(secular)* s, int64_t i, int64_t begin, int64_t end) {
  const int64_t whole = end - (end - begin) % WIDTH;
  const T own = s->d[i], squared = s->squared, base = squared * own + (1 - squared);
  VECTOR products = {0};
  T lanes[WIDTH], product = 1;
  products += 1;
  for (int64_t j = begin; j < whole; j += WIDTH) {
    const VECTOR d = LOAD(s->d + j), origin = LOAD(s->origins + j);
    products *= ((own - origin) * (squared * origin + base) - LOAD(s->offsets + j)) /
                ((own - d) * (squared * d + base));
  }
  AT(lanes) = products;
  for (int64_t lane = 0; lane < WIDTH; ++lane) product *= lanes[lane];
  for (int64_t j = whole; j < end; ++j) {
    product *=
        (NAME(gap)(squared, own, s->origins[j]) - s->offsets[j]) / NAME(gap)(squared, own, s->d[j]);
  }
  return product;
}

/* Element i of the z for which the computed roots are exact. Vectors made from that z are
   orthogonal however close the roots are, as Gu and Eisenstat showed. */
HELPER T NAME(exact_z)(const NAME(secular)* s, int64_t i) {
  const T ratios = NAME(multiply_ratios)(s, i, 0, i) * NAME(multiply_ratios)(s, i, i + 1, s->count);
  const T z = SQRT(ABS(ratios * (NAME(gap)(s->squared, s->d[i], s->origins[i]) - s->offsets[i])));
  return s->z[i] < 0 ? -z : z;
}

/* The direction of root j's vector: z[i] over pole i's distance from the root, in any order. */
HELPER void NAME(root_vector)(const NAME(secular)* s, int64_t j, const T* d, const T* z,
                              T* vector) {
  const int64_t whole = s->count - s->count % WIDTH;
  const T origin = s->origins[j], offset = s->offsets[j], squared = s->squared;
  const T base = squared * origin + (1 - squared);
  for (int64_t i = 0; i < whole; i += WIDTH) {
    const VECTOR own = LOAD(d + i);
    AT(vector + i) = LOAD(z + i) / ((own - origin) * (squared * own + base) - offset);
  }
  for (int64_t i = whole; i < s->count; ++i) {
    vector[i] = z[i] / (NAME(gap)(squared, d[i], origin) - offset);
  }
}
