#include "triangularise.inc"

OUTLINED void NAME(blocked_qr)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch, NAME(team) team) {
  const int64_t rows = n[0], columns = n[1], count = NAME(least)(rows, columns);
  const int64_t kept = n[2] ? rows : count;
  T* a = (T*)NAME(take)(&scratch, rows * columns, sizeof(T));
  T* q = (T*)NAME(take)(&scratch, kept * rows, sizeof(T));
  T* weights = (T*)NAME(take)(&scratch, count, sizeof(T));
  const NAME(householder) h = {a, weights, (T*)out[1], (T*)scratch, rows, columns};
  const NAME(reflections) found = {a, weights, rows, 0};
  NAME(transpose_matrix)(team, a, rows, (const T*)in[0], columns, rows, columns);
  NAME(fill)(h.r, 0, kept * columns);
  NAME(triangularise)(team, &h);
  NAME(identity)(q, kept, rows);
  NAME(reflect_back)(team, found, count, q, rows, kept, 1, h.spare);
  NAME(transpose_matrix)(team, (T*)out[0], kept, q, rows, kept, rows);
}
