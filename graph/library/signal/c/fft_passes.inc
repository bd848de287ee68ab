/* The complex transform of a length with small factors, by decimation in time. Each form of the
   routine includes this text with its own ELEMENT: a number, or a vector with a transform in each
   lane. OWN(name) keeps their functions apart. */

CT_INLINE void OWN(rotate)(ELEMENT* re, ELEMENT* im, const T* by) {
  const ELEMENT old = *re;
  *re = old * by[0] - *im * by[1];
  *im = old * by[1] + *im * by[0];
}

/* Elements `low` and `high` become a + b and a - b. */
CT_INLINE void OWN(cross)(ELEMENT* re, ELEMENT* im, int low, int high, ELEMENT a_re, ELEMENT a_im,
                          ELEMENT b_re, ELEMENT b_im) {
  re[low] = a_re + b_re;
  im[low] = a_im + b_im;
  re[high] = a_re - b_re;
  im[high] = a_im - b_im;
}

CT_INLINE void OWN(butterfly3)(ELEMENT* re, ELEMENT* im) {
  const T sine = (T)0.86602540378443864676;
  const ELEMENT sum_re = re[1] + re[2], sum_im = im[1] + im[2];
  OWN(cross)(re, im, 1, 2, re[0] - (T)0.5 * sum_re, im[0] - (T)0.5 * sum_im, sine * (im[1] - im[2]),
             sine * (re[2] - re[1]));
  re[0] += sum_re;
  im[0] += sum_im;
}

CT_INLINE void OWN(butterfly4)(ELEMENT* re, ELEMENT* im) {
  const ELEMENT sum_re = re[1] + re[3], sum_im = im[1] + im[3];
  OWN(cross)(re, im, 1, 3, re[0] - re[2], im[0] - im[2], im[1] - im[3], re[3] - re[1]);
  OWN(cross)(re, im, 0, 2, re[0] + re[2], im[0] + im[2], sum_re, sum_im);
}

CT_INLINE void OWN(butterfly5)(ELEMENT* re, ELEMENT* im) {
  const T cos1 = (T)0.30901699437494742410, cos2 = (T)-0.80901699437494742410;
  const T sin1 = (T)0.95105651629515357212, sin2 = (T)0.58778525229247312917;
  const ELEMENT sum1_re = re[1] + re[4], sum1_im = im[1] + im[4];
  const ELEMENT sum2_re = re[2] + re[3], sum2_im = im[2] + im[3];
  /* The differences, times -i. */
  const ELEMENT gap1_re = im[1] - im[4], gap1_im = re[4] - re[1];
  const ELEMENT gap2_re = im[2] - im[3], gap2_im = re[3] - re[2];
  OWN(cross)(re, im, 1, 4, re[0] + cos1 * sum1_re + cos2 * sum2_re,
             im[0] + cos1 * sum1_im + cos2 * sum2_im, sin1 * gap1_re + sin2 * gap2_re,
             sin1 * gap1_im + sin2 * gap2_im);
  OWN(cross)(re, im, 2, 3, re[0] + cos2 * sum1_re + cos1 * sum2_re,
             im[0] + cos2 * sum1_im + cos1 * sum2_im, sin2 * gap1_re - sin1 * gap2_re,
             sin2 * gap1_im - sin1 * gap2_im);
  re[0] += sum1_re + sum2_re;
  im[0] += sum1_im + sum2_im;
}

CT_INLINE void OWN(butterfly8)(ELEMENT* re, ELEMENT* im) {
  const T half_root = (T)0.70710678118654752440;
  ELEMENT even_re[4], even_im[4], odd_re[4], odd_im[4];
  CT_UNROLLED for (int i = 0; i < 4; ++i) {
    even_re[i] = re[2 * i];
    even_im[i] = im[2 * i];
    odd_re[i] = re[2 * i + 1];
    odd_im[i] = im[2 * i + 1];
  }
  OWN(butterfly4)(even_re, even_im);
  OWN(butterfly4)(odd_re, odd_im);
  OWN(cross)(re, im, 0, 4, even_re[0], even_im[0], odd_re[0], odd_im[0]);
  OWN(cross)(re, im, 1, 5, even_re[1], even_im[1], half_root * (odd_re[1] + odd_im[1]),
             half_root * (odd_im[1] - odd_re[1]));
  OWN(cross)(re, im, 2, 6, even_re[2], even_im[2], odd_im[2], -odd_re[2]);
  OWN(cross)(re, im, 7, 3, even_re[3], even_im[3], half_root * (odd_re[3] - odd_im[3]),
             half_root * (odd_re[3] + odd_im[3]));
}

CT_INLINE void OWN(butterfly)(size_t radix, ELEMENT* re, ELEMENT* im) {
  if (radix == 2) OWN(cross)(re, im, 0, 1, re[0], im[0], re[1], im[1]);
  if (radix == 3) OWN(butterfly3)(re, im);
  if (radix == 4) OWN(butterfly4)(re, im);
  if (radix == 5) OWN(butterfly5)(re, im);
  if (radix == 8) OWN(butterfly8)(re, im);
}

/* Where a transform reads. A window has a weight for each real and each imaginary part. */
typedef struct {
  const ELEMENT *re, *im;
  size_t step;
  const T* window;
} OWN(source);

/* Also puts the elements in the order that lets the later passes work in place, which is that of
   their indices with the digits reversed. `last_span` ends the list that `passes` makes. */
CT_INLINE void OWN(first_pass)(size_t radix, ELEMENT* re, ELEMENT* im, OWN(source) from,
                               size_t size, const size_t* last_span) {
  const size_t apart = size / radix;
  for (size_t j = 0, place = 0;;) {
    ELEMENT x_re[8], x_im[8];
    CT_UNROLLED for (size_t q = 0; q < radix; ++q) {
      x_re[q] = from.re[(j + q * apart) * from.step];
      x_im[q] = from.im[(j + q * apart) * from.step];
    }
    if (from.window) {
      CT_UNROLLED for (size_t q = 0; q < radix; ++q) {
        x_re[q] *= from.window[2 * (j + q * apart)];
        x_im[q] *= from.window[2 * (j + q * apart) + 1];
      }
    }
    OWN(butterfly)(radix, x_re, x_im);
    CT_UNROLLED for (size_t q = 0; q < radix; ++q) {
      re[place + q] = x_re[q];
      im[place + q] = x_im[q];
    }
    if (++j == apart) return;
    /* Counts on by one, with the carry going from the high digits to the low. */
    for (const size_t* span = last_span; (place += span[-1]) >= *span; --span) place -= *span;
  }
}

/* Joins each `radix` neighbouring transforms of length `span` into one. */
CT_INLINE void OWN(pass)(size_t radix, size_t span, ELEMENT* re, ELEMENT* im, size_t size,
                         const T* roots) {
  const size_t turn = 2 * (size / (span * radix));
  for (size_t first = 0; first < size; first += span * radix) {
    for (size_t k = 0; k < span; ++k) {
      ELEMENT x_re[8], x_im[8];
      CT_UNROLLED for (size_t q = 0; q < radix; ++q) {
        x_re[q] = re[first + k + q * span];
        x_im[q] = im[first + k + q * span];
        if (q > 0) OWN(rotate)(x_re + q, x_im + q, roots + q * k * turn);
      }
      OWN(butterfly)(radix, x_re, x_im);
      CT_UNROLLED for (size_t q = 0; q < radix; ++q) {
        re[first + k + q * span] = x_re[q];
        im[first + k + q * span] = x_im[q];
      }
    }
  }
}

/* The same for any odd radix up to 31. Elements q and radix - q share their cosines and sines. */
HELPER void OWN(odd_pass)(size_t radix, size_t span, ELEMENT* re, ELEMENT* im, size_t size,
                          const T* roots) {
  const size_t half = radix / 2, root_step = 2 * (size / radix), turn = root_step / span;
  const ELEMENT zero = {0};
  ELEMENT pair_re[32], pair_im[32];
  for (size_t first = 0; first < size; first += span * radix) {
    for (size_t k = 0; k < span; ++k) {
      ELEMENT *x_re = re + first + k, *x_im = im + first + k;
      const ELEMENT lead_re = *x_re, lead_im = *x_im;
      ELEMENT total_re = lead_re, total_im = lead_im;
      for (size_t q = 1; q <= half; ++q) {
        ELEMENT a_re = x_re[q * span], b_re = x_re[(radix - q) * span];
        ELEMENT a_im = x_im[q * span], b_im = x_im[(radix - q) * span];
        OWN(rotate)(&a_re, &a_im, roots + q * k * turn);
        OWN(rotate)(&b_re, &b_im, roots + (radix - q) * k * turn);
        OWN(cross)(pair_re + 2 * q, pair_im + 2 * q, 0, 1, a_re, a_im, b_re, b_im);
        total_re += pair_re[2 * q];
        total_im += pair_im[2 * q];
      }
      *x_re = total_re;
      *x_im = total_im;
      for (size_t bin = 1; bin <= half; ++bin) {
        ELEMENT a_re = lead_re, a_im = lead_im, b_re = zero, b_im = zero;
        for (size_t q = 1, at = 0; q <= half; ++q) {
          at += bin * root_step;
          if (at >= 2 * size) at -= 2 * size;
          a_re += pair_re[2 * q] * roots[at];
          a_im += pair_im[2 * q] * roots[at];
          b_re -= pair_im[2 * q + 1] * roots[at + 1];
          b_im += pair_re[2 * q + 1] * roots[at + 1];
        }
        x_re[bin * span] = a_re + b_re;
        x_im[bin * span] = a_im + b_im;
        x_re[(radix - bin) * span] = a_re - b_re;
        x_im[(radix - bin) * span] = a_im - b_im;
      }
    }
  }
}

/* With the real and imaginary parts swapped on both sides, this is the inverse times `size`.
   Each radix stands behind a test of `size`, so that a static size drops those that it lacks. */
HELPER void OWN(passes)(ELEMENT* re, ELEMENT* im, OWN(source) from, size_t size, const T* roots) {
  const size_t twos = size & (0 - size), odd = size / twos;
  const size_t lead = twos <= 2 ? twos : twos % 3 == 1 ? 4 : 8;
  /* The length of the finished transforms after each pass. Every later radix is 3 at least. */
  size_t spans[sizeof(size_t) * 5 + 2], *last = spans;
  for (*last = lead; *last < twos; ++last) last[1] = *last * 4;
  for (size_t rest = odd, radix = 3; rest > 1; rest /= radix, ++last) {
    while (rest % radix != 0) radix += 2;
    last[1] = *last * radix;
  }

  if (lead == 1) OWN(first_pass)(1, re, im, from, size, last);
  if (lead == 2) OWN(first_pass)(2, re, im, from, size, last);
  if (lead == 4) OWN(first_pass)(4, re, im, from, size, last);
  if (lead == 8) OWN(first_pass)(8, re, im, from, size, last);
  const size_t threes_and_fives = (size_t)19683 * 78125;
  const size_t* span = spans;
  for (; *span < twos; ++span) OWN(pass)(4, *span, re, im, size, roots);
  for (; odd > 1 && span < last; ++span) {
    const size_t radix = span[1] / *span;
    if (odd % 3 == 0 && radix == 3) {
      OWN(pass)(3, *span, re, im, size, roots);
    } else if (odd % 5 == 0 && radix == 5) {
      OWN(pass)(5, *span, re, im, size, roots);
    } else if (threes_and_fives % odd != 0) {
      OWN(odd_pass)(radix, *span, re, im, size, roots);
    }
  }
}
