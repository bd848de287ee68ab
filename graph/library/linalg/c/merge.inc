#pragma once
#include "matrix.inc"
#include "secular.inc"
#include "sweep.inc"

/* Joins the decompositions of two halves. In their bases the whole is diag(d) + z z', or for
   singular values diag(d) with z as the row in which d is 0. */

/* The columns in which a row of a basis may be nonzero. A finished row has none of these. */
enum { NAME(first_half) = 1, NAME(second_half) = 2, NAME(both_halves) = 3 };

/* A block on the diagonal of the problem. All arrays begin at its first row, and the matrices also
   at its first column, so different blocks can be worked on at once. */
typedef struct {
  NAME(team) team;
  /* The second half begins at `half`. `extra` is 1 if a bidiagonal block has one more column than
     rows. The last of its right vectors is then the one that it maps to 0. */
  int64_t size, half, extra, stride;
  T *d, *e;
  /* Eigenvectors are the right ones, and `left` then has a length of 0. */
  NAME(basis) right, left;
  /* Work space: two matrices, 7 numbers for each row, and 3 integers. */
  T *old, *mix, *numbers;
  int64_t* integers;
} NAME(block);

typedef struct {
  const NAME(block)* block;
  NAME(secular) equation;
  /* The rows that take part, by ascending d. Products read them in the order of `slots`: those of
     the first half only, of both, and of the second only. `ends` has where each group ends. */
  int64_t *kept, *slots, *sides, ends[3], parts;
  T *d_by_slot, *z_by_slot;
  int is_left;
} NAME(merging);

HELPER void NAME(rotate_block)(NAME(basis) basis, int64_t first, int64_t second, int64_t width, T c,
                               T s) {
  NAME(rotate_pair)(basis.rows + first * basis.length, basis.rows + second * basis.length,
                    basis.length > 0 ? width : 0, c, s);
}

/* Lists the rows by ascending d. */
HELPER void NAME(sort_rows)(int64_t* order, const T* d, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    int64_t at = i;
    for (; at > 0 && d[order[at - 1]] > d[i]; --at) order[at] = order[at - 1];
    order[at] = i;
  }
}

/* A row is finished if its z is negligible. So is one of two rows with nearly the same d, after a
   rotation has given the other all of their z. Gives the number of rows that remain in `kept`. */
HELPER int64_t NAME(deflate)(const NAME(merging)* m, T* z, T z_factor, T tolerance) {
  const NAME(block)* b = m->block;
  /* The row of z itself always remains. */
  const int64_t fixed = b->left.length > 0;
  int64_t count = fixed;
  for (int64_t at = fixed; at < b->size; ++at) {
    const int64_t i = m->kept[at];
    if (ABS(z[i]) * z_factor <= tolerance) {
      m->sides[i] = 0;
      continue;
    }
    if (count > fixed) {
      const int64_t j = m->kept[count - 1];
      const T apart = b->d[i] - b->d[j];
      if (apart * ABS(z[i] * z[j]) <= tolerance * (z[i] * z[i] + z[j] * z[j])) {
        T c, s;
        z[i] = NAME(make_rotation)(z[i], z[j], &c, &s);
        NAME(rotate_block)(b->right, i, j, b->size + b->extra, c, s);
        NAME(rotate_block)(b->left, i, j, b->size, c, s);
        b->d[i] -= s * s * apart, b->d[j] += s * s * apart;
        m->sides[i] |= m->sides[j], m->sides[j] = 0;
        --count;
      }
    }
    m->kept[count++] = i;
  }
  return count;
}

OUTLINED void NAME(roots_task)(void* job, int64_t task, int worker) {
  const NAME(merging)* m = (const NAME(merging)*)job;
  const int64_t count = m->equation.count, end = NAME(share)(task + 1, m->parts, count, 1);
  (void)worker;
  for (int64_t j = NAME(share)(task, m->parts, count, 1); j < end; ++j) {
    NAME(find_root)(&m->equation, j);
  }
}

OUTLINED void NAME(exact_z_task)(void* job, int64_t task, int worker) {
  const NAME(merging)* m = (const NAME(merging)*)job;
  const int64_t count = m->equation.count, end = NAME(share)(task + 1, m->parts, count, 1);
  (void)worker;
  for (int64_t i = NAME(share)(task, m->parts, count, 1); i < end; ++i) {
    m->d_by_slot[m->slots[i]] = m->equation.d[i];
    m->z_by_slot[m->slots[i]] = NAME(exact_z)(&m->equation, i);
  }
}

/* Finds the vectors of some roots, and takes them out of the halves' bases. */
OUTLINED void NAME(vectors_task)(void* job, int64_t task, int worker) {
  const NAME(merging)* m = (const NAME(merging)*)job;
  const NAME(block)* b = m->block;
  const NAME(basis) basis = m->is_left ? b->left : b->right;
  const int64_t count = m->equation.count, width = b->size + (m->is_left ? 0 : b->extra);
  const int64_t begin = NAME(share)(task, m->parts, count, 6);
  const int64_t end = NAME(share)(task + 1, m->parts, count, 6);
  for (int64_t j = begin; j < end; ++j) {
    T* vector = b->mix + j * b->stride;
    NAME(root_vector)(&m->equation, j, m->d_by_slot, m->z_by_slot, vector);
    if (m->is_left) vector[m->slots[0]] = -1;
    NAME(scale)(vector, 1 / SQRT(NAME(dot)(vector, vector, count)), count);
  }
  for (int second = 0; second < 2; ++second) {
    const int64_t slot = second ? m->ends[0] : 0, depth = m->ends[1 + second] - slot;
    const int64_t column = second ? b->half : 0, columns = second ? width - b->half : b->half;
    T* to = basis.rows + begin * basis.length + column;
    if (depth == 0) {
      for (int64_t j = 0; j < end - begin; ++j) NAME(fill)(to + j * basis.length, 0, columns);
      continue;
    }
    MULTIPLY(to, basis.length, 0, b->mix + begin * b->stride + slot, b->stride, 1,
             b->old + slot * b->stride + column, b->stride, 1, end - begin, columns, depth,
             NAME(alone)(b->team, worker).rooms);
  }
}

/* Moves the finished ones among the first `count` rows to later rows that are not finished. */
HELPER void NAME(make_way)(const NAME(merging)* m, T* rows, int64_t stride, int64_t width) {
  for (int64_t i = 0, place = m->equation.count; i < m->equation.count; ++i) {
    if (m->sides[i] != 0) continue;
    while (m->sides[place] == 0) ++place;
    NAME(copy)(rows + place++ * stride, rows + i * stride, width);
  }
}

/* Puts the roots' vectors in the first rows of one basis. */
OUTLINED void NAME(merge_basis)(NAME(merging)* m, NAME(basis) basis, int64_t width) {
  const NAME(block)* b = m->block;
  for (int64_t i = 0; i < m->equation.count; ++i) {
    NAME(copy)(b->old + m->slots[i] * b->stride, basis.rows + m->kept[i] * basis.length, width);
  }
  NAME(make_way)(m, basis.rows, basis.length, width);
  PARALLEL(b->team.host, NAME(vectors_task), m, m->parts);
}

HELPER void NAME(assign_slots)(NAME(merging)* m) {
  const int64_t groups[3] = {NAME(first_half), NAME(both_halves), NAME(second_half)};
  for (int64_t group = 0, slot = 0; group < 3; m->ends[group++] = slot) {
    for (int64_t i = 0; i < m->equation.count; ++i) {
      if (m->sides[m->kept[i]] == groups[group]) m->slots[i] = slot++;
    }
  }
}

/* Replaces the rows that remain by the roots and their vectors. */
HELPER void NAME(merge_kept)(NAME(merging)* m, T unit) {
  const NAME(block)* b = m->block;
  const NAME(secular)* s = &m->equation;
  m->parts = NAME(tasks_for)(b->team, 16 * WIDTH * s->count * s->count);
  NAME(assign_slots)(m);
  PARALLEL(b->team.host, NAME(roots_task), m, m->parts);
  PARALLEL(b->team.host, NAME(exact_z_task), m, m->parts);
  NAME(merge_basis)(m, b->right, b->size + b->extra);
  if (b->left.length > 0) {
    m->is_left = 1;
    for (int64_t i = 0; i < s->count; ++i) m->z_by_slot[i] *= m->d_by_slot[i];
    NAME(merge_basis)(m, b->left, b->size);
  }
  NAME(make_way)(m, b->d, 1, 1);
  for (int64_t j = 0; j < s->count; ++j) {
    const T origin = s->origins[j], offset = s->offsets[j];
    b->d[j] = (s->squared != 0 ? SQRT(origin * origin + offset) : origin + offset) * unit;
  }
}

/* z is at the start of the block's numbers. The merged values are in no order. */
OUTLINED void NAME(merge)(const NAME(block)* b) {
  const int64_t size = b->size, is_singular = b->left.length > 0, middle = b->half - 1;
  T *z = b->numbers, *d = b->d, unit = 1, root = 1, norm, tolerance;
  const T z_norm = SQRT(NAME(dot)(z, z, size)), z_factor = is_singular ? 1 : z_norm;
  const NAME(secular) equation = {z + size, z + 2 * size, z + 3 * size, z + 4 * size, 0,
                                  (T)is_singular};
  int64_t *kept = b->integers, *slots = kept + size, *sides = slots + size;
  NAME(merging) m = {b, equation, kept, slots, sides, {0, 0, 0}, 1, z + 5 * size, z + 6 * size, 0};
  for (int64_t i = 0; i < size; ++i) sides[i] = i < b->half ? NAME(first_half) : NAME(second_half);
  /* The row of z must come first, even among zeros. */
  if (is_singular) d[middle] = -1, m.sides[middle] = NAME(both_halves);
  NAME(sort_rows)(m.kept, d, size);
  if (is_singular) d[middle] = 0;
  norm = NAME(largest)(d, size);
  if (norm < z_norm * z_factor) norm = z_norm * z_factor;
  /* The block is scaled by a power of four, to a norm between 256 and 1024. The squares of the
     smallest gaps and of their inverses then fit in float32. */
  while (norm > 1024 * unit) unit *= 4, root *= 2;
  while (norm > SMALL && norm <= 256 * unit) unit /= 4, root /= 2;
  NAME(scale)(z, 1 / (is_singular ? unit : root), size);
  NAME(scale)(d, 1 / unit, size);
  tolerance = (2 * EPSILON * norm + 4 * SMALL) / unit;
  m.equation.count = NAME(deflate)(&m, z, is_singular ? 1 : z_norm / root, tolerance);
  for (int64_t i = 0; i < m.equation.count; ++i) {
    m.equation.d[i] = d[m.kept[i]], m.equation.z[i] = z[m.kept[i]];
  }
  if (m.equation.count == 1) {
    const int64_t i = m.kept[0];
    d[i] = is_singular ? ABS(z[i]) : d[i] + z[i] * z[i];
    if (is_singular && z[i] < 0) NAME(scale)(b->left.rows + i * b->left.length, -1, size);
  }
  NAME(scale)(d, unit, size);
  if (m.equation.count < 2) return;
  /* The pole at 0 needs a weight and some room, which a negligible change gives it. */
  if (is_singular && ABS(z[middle]) < tolerance) m.equation.z[0] = tolerance;
  if (is_singular && m.equation.d[1] < tolerance / 2) m.equation.d[1] = tolerance / 2;
  NAME(merge_kept)(&m, unit);
}
