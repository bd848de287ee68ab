#include "bidiagonal.inc"
#include "divide.inc"
#include "triangularise.inc"

/* The singular values of the tall matrix whose columns are the rows of `a`, in no order and with
   any sign, and its vectors if the bases have a length. `kept` counts the left ones. `old` and
   `mix` are as for divide_and_conquer. Gives 0 if it fails. */
HELPER int NAME(decompose_tall)(NAME(team) team, T* a, int64_t size, int64_t length, int64_t kept,
                                T* d, NAME(basis) left, NAME(basis) right, T* old, T* mix,
                                void* scratch) {
  /* A very tall matrix gives way to its R, since QR runs at the speed of products. */
  const int64_t is_very_tall = 2 * length >= 3 * size, reduced = is_very_tall ? size : length;
  T* down = (T*)NAME(take)(&scratch, size * size, sizeof(T));
  T* b = is_very_tall ? (T*)NAME(take)(&scratch, size * size, sizeof(T)) : a;
  T *e = (T*)NAME(take)(&scratch, 4 * size, sizeof(T)), *weights = e + size, *spare = (T*)scratch;
  const NAME(householder) qr = {a, weights + 2 * size, down, spare, length, size};
  const NAME(reflections) of_qr = {a, qr.weights, length, 0}, of_left = {b, weights, reduced, 0};
  const NAME(reflections) of_right = {down, weights + size, size, 1};
  NAME(progress) progress = {size - 1, 0, SMALL};
  if (is_very_tall) {
    NAME(fill)(qr.r, 0, size * size);
    NAME(triangularise)(team, &qr);
    NAME(transpose_matrix)(team, b, size, qr.r, size, size, size);
  }
  NAME(blocked_bidiagonalise)(team, b, size, reduced, d, e, down, weights, spare);
  if (left.length == 0) {
    while (NAME(sweep_bidiagonal)(d, e, size, &progress, left, right)) continue;
    return progress.last <= 0;
  }
  NAME(identity)(left.rows, kept, length);
  NAME(identity)(right.rows, size, size);
  NAME(divide_and_conquer)(team, d, e, size, right, left, old, mix, spare);
  NAME(reflect_back)(team, of_right, size - 1, right.rows, size, size, 0, spare);
  NAME(reflect_back)(team, of_left, size, left.rows, length, is_very_tall ? size : kept, 0, spare);
  if (is_very_tall) NAME(reflect_back)(team, of_qr, size, left.rows, length, kept, 0, spare);
  return 1;
}

HELPER void NAME(blocked_svd)(const void* const* in, void* const* out, const int64_t* n,
                              void* scratch, NAME(team) team) {
  const int64_t tall = n[0] >= n[1], size = n[tall], length = n[!tall], wanted = n[2] != 0;
  const int64_t kept = n[3] ? length : size;
  T *d = (T*)out[0], *a = (T*)NAME(take)(&scratch, size * length, sizeof(T)), unit;
  T* vectors = (T*)NAME(take)(&scratch, wanted * (size * size + kept * length), sizeof(T));
  /* The singular vectors of whichever of the matrix and its transpose is tall. */
  const NAME(basis) right = {vectors, wanted * size};
  const NAME(basis) left = {vectors + size * right.length, wanted * length};
  const NAME(basis) u = tall ? left : right, vh = tall ? right : left;
  const int64_t u_count = tall ? kept : size, vh_count = tall ? size : kept;
  /* Until the end, the vectors' results serve as work space. */
  T *u_result = wanted ? (T*)out[1] : a, *vh_result = wanted ? (T*)out[2] : a;
  if (tall) NAME(transpose_matrix)(team, a, length, (const T*)in[0], size, length, size);
  if (!tall) NAME(copy)(a, (const T*)in[0], size * length);
  unit = NAME(rescale)(a, size * length);
  if (IS_NAN(unit) || !NAME(decompose_tall)(team, a, size, length, kept, d, left, right, u_result,
                                            vh_result, scratch)) {
    NAME(fill)(d, (T)CT_NAN, size);
    NAME(fill)(vectors, (T)CT_NAN, size * right.length + kept * left.length);
  } else {
    for (int64_t i = 0; i < size; ++i) {
      d[i] = ABS(d[i]) * unit;
      NAME(fix_sign)(u, vh, i);
    }
    NAME(sort_values)(d, size, -1, left, right);
  }
  if (!wanted) return;
  NAME(transpose_matrix)(team, u_result, u_count, u.rows, u.length, u_count, u.length);
  NAME(copy)(vh_result, vh.rows, vh_count * vh.length);
}
