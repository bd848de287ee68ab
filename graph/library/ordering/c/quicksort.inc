/* Quicksort and quickselect of signed integers. The file that includes this one defines their type,
   KEY, and OWN(name), a name for this copy. */
#define KEYS OWN(vector)
#define LARGEST ((KEY)(~(uint64_t)0 >> (65 - 8 * sizeof(KEY))))
#if CT_LANES > 1
#define LANES OWN(lanes)
#define PARTS OWN(parts_per_key)
enum { LANES = CT_LANES * 4 / sizeof(KEY), PARTS = sizeof(KEY) / 4 };
typedef KEY KEYS __attribute__((vector_size(CT_LANES * 4), aligned(sizeof(KEY))));
typedef int32_t OWN(parts) __attribute__((vector_size(CT_LANES * 4)));

/* `source(lane, k)` is the lane of a, or after those of b, that each lane takes. Shuffles go by 32
   bits, so that the preprocessor knows their length. */
#define PART(source, k, i) source((i) / PARTS, k) * PARTS + (i) % PARTS
#define PARTS_4(f, k, i) PART(f, k, i), PART(f, k, i + 1), PART(f, k, i + 2), PART(f, k, i + 3)
#if CT_LANES == 4
#define EACH_PART(f, k) PARTS_4(f, k, 0)
#elif CT_LANES == 8
#define EACH_PART(f, k) PARTS_4(f, k, 0), PARTS_4(f, k, 4)
#else
#define EACH_PART(f, k) PARTS_4(f, k, 0), PARTS_4(f, k, 4), PARTS_4(f, k, 8), PARTS_4(f, k, 12)
#endif
#ifdef __clang__
#define SHUFFLE(a, b, source, k) \
  (KEYS) __builtin_shufflevector((OWN(parts))(a), (OWN(parts))(b), EACH_PART(source, k))
#else
#define SHUFFLE(a, b, source, k)                             \
  (KEYS) __builtin_shuffle((OWN(parts))(a), (OWN(parts))(b), \
                           __extension__(OWN(parts)){EACH_PART(source, k)})
#endif
#define PARTNER(lane, k) (((lane) ^ (k)) % LANES)
#endif

#include "network.inc"

#include "partition.inc"

/* Keys from `low` to `high`, which lie in one of the two arrays. */
typedef struct {
  int64_t begin, count;
  KEY low, high;
  int array;
  /* How many more pivots may come from samples. Later ones halve the range of values, so that no
     input takes more passes than that plus the bits of a key. */
  int patience;
} OWN(range);

/* Each pass moves a range to the other array, and the result is in the first. */
typedef struct {
  KEY* arrays[2];
  /* The positions that must get their keys. Null for all. */
  const int64_t* ranks;
  int64_t rank_count;
  /* For threads: task i splits range i, and leaves one part at i + range_count. */
  OWN(range) * ranges;
  int64_t range_count;
} OWN(job);

static int OWN(is_wanted)(const OWN(job) * job, const OWN(range) * range) {
  for (int64_t i = 0; i < job->rank_count; ++i) {
    if (job->ranks[i] >= range->begin && job->ranks[i] < range->begin + range->count) return 1;
  }
  return !job->ranks;
}

CT_INLINE KEY OWN(middle)(KEY a, KEY b, KEY c) {
  const KEY low = a < b ? a : b, high = a < b ? b : a, capped = c < high ? c : high;
  return capped < low ? low : capped;
}

/* The median of a sample, or for a short range the middle of three medians of three. */
CT_INLINE KEY OWN(pivot)(const KEY* keys, int64_t count) {
  enum { samples = OWN(few) / 2 };
  KEY sample[samples];
  if (count < 32 * OWN(few)) {
    const int64_t step = (count - 1) / 8;
    CT_UNROLLED for (int i = 0; i < 3; ++i) sample[i] =
        OWN(middle)(keys[i * step], keys[(i + 3) * step], keys[(i + 6) * step]);
    return OWN(middle)(sample[0], sample[1], sample[2]);
  }
  /* An odd step meets every phase of the commonest periods. */
  const int64_t step = (count / samples - 1) | 1;
  for (int i = 0; i < samples; ++i) sample[i] = keys[i * step + step / 2];
  OWN(sort_few)(sample, sample, samples);
  return sample[samples / 2];
}

/* Leaves the larger part in `range`, and the smaller in `other`. Both are empty once it is done. */
static void OWN(split)(const OWN(job) * job, OWN(range) * range, OWN(range) * other) {
  const OWN(range) whole = *range;
  const KEY* from = job->arrays[whole.array] + whole.begin;
  KEY* sorted = job->arrays[0] + whole.begin;
  *other = whole;
  range->count = other->count = 0;
  if (!OWN(is_wanted)(job, &whole)) return;
  if (whole.count <= OWN(few)) {
    OWN(sort_few)(sorted, from, whole.count);
  } else if (whole.low == whole.high) {
    for (int64_t i = 0; whole.array != 0 && i < whole.count; ++i) sorted[i] = whole.low;
  } else {
    KEY pivot =
        whole.patience > 0 ? OWN(pivot)(from, whole.count) : (whole.low >> 1) + (whole.high >> 1);
    /* Keys that equal the bound then get a part to themselves, which needs no more work. */
    pivot = OWN(middle)(whole.low, whole.high - 1, pivot);
    const int array = 1 - whole.array;
    const int64_t below =
        OWN(partition)(job->arrays[array] + whole.begin, from, whole.count, pivot);
    const int64_t above = whole.count - below;
    const OWN(range) lower = {whole.begin, below, whole.low, pivot, array, whole.patience - 1};
    const OWN(range)
        upper = {whole.begin + below, above, pivot + 1, whole.high, array, lower.patience};
    *(below < above ? other : range) = lower;
    *(below < above ? range : other) = upper;
  }
}

static void OWN(finish)(const OWN(job) * job, OWN(range) * range) {
  while (range->count > 0) {
    OWN(range) smaller;
    OWN(split)(job, range, &smaller);
    if (smaller.count > 0) OWN(finish)(job, &smaller);
  }
}

static void OWN(split_task)(void* given, int64_t task, int worker) {
  const OWN(job)* job = (const OWN(job)*)given;
  (void)worker;
  OWN(split)(job, job->ranges + task, job->ranges + task + job->range_count);
}

static void OWN(finish_task)(void* given, int64_t task, int worker) {
  const OWN(job)* job = (const OWN(job)*)given;
  OWN(range) range = job->ranges[task];
  (void)worker;
  OWN(finish)(job, &range);
}

/* Splits level by level, until the ranges are enough to keep the threads equally busy. */
OUTLINED void OWN(share_ranges)(OWN(job) * job, const OWN(range) * whole, const HOST* host) {
  OWN(range) ranges[128];
  (void)host;
  ranges[0] = *whole;
  job->ranges = ranges;
  const int64_t wanted = NAME(least)(NAME(least)(8 * WORKERS(host), whole->count / 8192), 128);
  for (job->range_count = 1; job->range_count < wanted; job->range_count *= 2)
    PARALLEL(host, OWN(split_task), job, job->range_count);
  PARALLEL(host, OWN(finish_task), job, job->range_count);
  job->ranges = 0;
}

/* `spare` is as long as `keys`. Given `ranks`, only those positions are right afterwards. */
static void OWN(sort)(KEY* keys, KEY* spare, int64_t count, const int64_t* ranks,
                      int64_t rank_count, const HOST* host) {
  if (count <= OWN(few)) {
    OWN(sort_few)(keys, keys, count);
    return;
  }
  int64_t ascending = 1;
  while (ascending < count && keys[ascending - 1] <= keys[ascending]) ++ascending;
  if (ascending == count) return;
  OWN(job) job = {{keys, spare}, ranks, rank_count, 0, 0};
  OWN(range) whole = {0, count, -LARGEST - 1, LARGEST, 0, 0};
  for (int64_t rest = count; rest > 1; rest /= 2) whole.patience += 2;
  if (WORKERS(host) > 1 && count >= 32768) {
    OWN(share_ranges)(&job, &whole, host);
  } else {
    OWN(finish)(&job, &whole);
  }
}

#undef KEYS
#undef LARGEST
#undef LANES
#undef PARTS
#undef PART
#undef PARTS_4
#undef EACH_PART
#undef SHUFFLE
#undef PARTNER
