/* Sorts a few keys in registers, with a bitonic network. Part of quicksort.inc.

   The registers are the rows of a matrix whose columns, one after another, form the sequence. So
   most steps compare whole rows, and only those between columns shuffle. */
#if CT_LANES > 1
/* Sixteen rows sort a twentieth faster than eight, but take much longer to compile. */
enum { OWN(few) = 8 * LANES };

/* From b where a lane lies above its partner, and otherwise from a. */
#define BY_SIDE(lane, k) ((lane) + (PARTNER(lane, k) < (lane)) * LANES)
#define ZIPPED(lane, half) ((half) * LANES / 2 + (lane) / 2 + (lane) % 2 * LANES)

CT_INLINE KEYS OWN(select)(KEYS mask, KEYS a, KEYS b) { return (mask & a) | (~mask & b); }

CT_INLINE void OWN(exchange)(KEYS* low, KEYS* high) {
  const KEYS a = *low, b = *high, crossed = (KEYS)(a > b);
  *low = OWN(select)(crossed, b, a);
  *high = OWN(select)(crossed, a, b);
}

/* Compares each row with the one whose number differs in the bits of k. */
CT_INLINE void OWN(exchange_rows)(KEYS* v, const int rows, const int k) {
  if (k >= rows) return;
  CT_UNROLLED for (int row = 0; row < rows; ++row) {
    if (row < (row ^ k)) OWN(exchange)(v + row, v + (row ^ k));
  }
}

/* Compares each column with its partner, read from the bottom up. */
#define MIRROR_COLUMNS(k)                                                         \
  CT_UNROLLED for (int row = 0; row < rows / 2; ++row) {                          \
    KEYS low = v[row], high = SHUFFLE(v[rows - 1 - row], low, PARTNER, k);        \
    OWN(exchange)(&low, &high);                                                   \
    v[row] = SHUFFLE(low, high, BY_SIDE, k);                                      \
    v[rows - 1 - row] = SHUFFLE(SHUFFLE(high, low, BY_SIDE, k), low, PARTNER, k); \
  }
/* Two rows at once: the lower columns of both go to one vector, and their partners to another. */
#define LOWER(lane, k) ((lane) & (k) ? (lane) - (k) + LANES : (lane))
#define UPPER(lane, k) (((lane) & (k) ? (lane) + LANES : (lane) + (k)) % (2 * LANES))
#define EXCHANGE_COLUMNS(k)                             \
  CT_UNROLLED for (int row = 0; row < rows; row += 2) { \
    KEYS low = SHUFFLE(v[row], v[row + 1], LOWER, k);   \
    KEYS high = SHUFFLE(v[row], v[row + 1], UPPER, k);  \
    OWN(exchange)(&low, &high);                         \
    v[row] = SHUFFLE(low, high, LOWER, k);              \
    v[row + 1] = SHUFFLE(low, high, UPPER, k);          \
  }

/* Ends a merge, by ordering each column within itself. */
CT_INLINE void OWN(settle_rows)(KEYS* v, const int rows) {
  OWN(exchange_rows)(v, rows, 4);
  OWN(exchange_rows)(v, rows, 2);
  OWN(exchange_rows)(v, rows, 1);
}

/* Sorts each column, and then merges runs of 1, 2, 4 and 8 columns in pairs. */
CT_INLINE void OWN(sort_matrix)(KEYS* v, const int rows) {
  OWN(exchange_rows)(v, rows, 1);
  if (rows > 2) {
    OWN(exchange_rows)(v, rows, 3);
    OWN(exchange_rows)(v, rows, 1);
  }
  if (rows > 4) {
    OWN(exchange_rows)(v, rows, 7);
    OWN(exchange_rows)(v, rows, 2);
    OWN(exchange_rows)(v, rows, 1);
  }
  MIRROR_COLUMNS(1);
  OWN(settle_rows)(v, rows);
  if (LANES > 2) {
    MIRROR_COLUMNS(3);
    EXCHANGE_COLUMNS(1);
    OWN(settle_rows)(v, rows);
  }
  if (LANES > 4) {
    MIRROR_COLUMNS(7);
    EXCHANGE_COLUMNS(2);
    EXCHANGE_COLUMNS(1);
    OWN(settle_rows)(v, rows);
  }
#if CT_LANES > 8
  if (LANES > 8) {
    MIRROR_COLUMNS(15);
    EXCHANGE_COLUMNS(4);
    EXCHANGE_COLUMNS(2);
    EXCHANGE_COLUMNS(1);
    OWN(settle_rows)(v, rows);
  }
#endif
}

/* The keys fill at least one row. Rows that would end beyond them overlap the ones before. */
CT_INLINE void OWN(sort_rows)(KEY* to, const KEY* from, const int rows, int64_t count) {
  const KEYS zero = {0}, padding = zero + LARGEST;
  KEYS v[8], zipped[8], lanes = zero;
  CT_UNROLLED for (int lane = 0; lane < LANES; ++lane) lanes[lane] = lane;
  CT_UNROLLED for (int row = 0; row < rows; ++row) {
    const int64_t excess = row < rows / 2 ? 0 : NAME(least)(count - (row + 1) * LANES, 0);
    v[row] = OWN(select)((KEYS)(lanes < (KEY)-excess), padding,
                         *(const KEYS*)(from + row * LANES + excess));
  }
  OWN(sort_matrix)(v, rows);
  /* Each round moves one bit of a key's position from its row to its lane. */
  CT_UNROLLED for (int round = 0; round < 3; ++round) {
    if (1 << round >= rows) continue;
    CT_UNROLLED for (int row = 0; row < rows / 2; ++row) {
      zipped[2 * row] = SHUFFLE(v[row], v[row + rows / 2], ZIPPED, 0);
      zipped[2 * row + 1] = SHUFFLE(v[row], v[row + rows / 2], ZIPPED, 1);
    }
    CT_UNROLLED for (int row = 0; row < rows; ++row) v[row] = zipped[row];
  }
  KEY sorted[8 * LANES];
  CT_UNROLLED for (int row = 0; row < rows; ++row)((KEYS*)sorted)[row] = v[row];
  CT_UNROLLED for (int row = 0; row < rows; ++row) {
    const int64_t at = row < rows / 2 ? row * LANES : NAME(least)(row * LANES, count - LANES);
    *(KEYS*)(to + at) = row < rows / 2 ? v[row] : *(const KEYS*)(sorted + at);
  }
}

#undef BY_SIDE
#undef ZIPPED
#undef LOWER
#undef UPPER
#undef MIRROR_COLUMNS
#undef EXCHANGE_COLUMNS
#else
enum { OWN(few) = 12 };
#endif

/* `to` may be `from`. */
OUTLINED void OWN(sort_few)(KEY* to, const KEY* from, int64_t count) {
#if CT_LANES > 1
  if (count > 4 * LANES) {
    OWN(sort_rows)(to, from, 8, count);
  } else if (count > 2 * LANES) {
    OWN(sort_rows)(to, from, 4, count);
  } else if (count >= LANES) {
    OWN(sort_rows)(to, from, 2, count);
  }
  if (count >= LANES) return;
#endif
  /* Insertion that never stops early, since the branch would cost more than the steps it saves. */
  for (int64_t i = 0; i < count; ++i) {
    KEY key = from[i];
    for (int64_t j = 0; j < i; ++j) {
      const KEY other = to[j];
      to[j] = other < key ? other : key;
      key = other < key ? key : other;
    }
    to[i] = key;
  }
}
