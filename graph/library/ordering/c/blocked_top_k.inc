#include "sorted_places.inc"

/* A row is cut into chunks. Its first k elements lie in the k chunks whose least keys come first,
   and none is above the last of those keys. So most elements are read once, in any order. */
typedef struct {
  const T* x;
  WORD* leasts;
  int64_t length, chunk, chunks, tasks;
  WORD flip;
} NAME(chunks);

CT_INLINE NAME(words) NAME(lesser_keys)(NAME(words) a, NAME(words) b) {
#if CT_LANES > 1
  const NAME(words) is_less = (NAME(words))(a < b);
  return (is_less & a) | (~is_less & b);
#else
  return a < b ? a : b;
#endif
}

CT_INLINE WORD NAME(least_key)(const T* x, int64_t count, WORD flip) {
  WORD lanes[NAME(keys_at_once)];
  if (count < NAME(keys_at_once)) {
    NAME(encode)(lanes, x, count, flip);
  } else {
    const T* last = x + count - NAME(keys_at_once);
    NAME(words) least = NAME(with_ties)(NAME(exact_keys)(last, NAME(keys_at_once))) ^ flip;
    for (; x < last; x += NAME(keys_at_once)) {
      const NAME(words) exact = NAME(exact_keys)(x, NAME(keys_at_once));
      least = NAME(lesser_keys)(least, NAME(with_ties)(exact) ^ flip);
    }
    BUILTIN(memcpy)(lanes, &least, sizeof least);
  }
  WORD key = lanes[0];
  CT_UNROLLED for (int lane = 1; lane < NAME(keys_at_once); ++lane) {
    if (lane < count) key = lanes[lane] < key ? lanes[lane] : key;
  }
  return key;
}

static void NAME(find_leasts)(void* given, int64_t task, int worker) {
  const NAME(chunks) job = *(const NAME(chunks)*)given;
  const int64_t end = NAME(share)(task + 1, job.tasks, job.chunks, 1);
  (void)worker;
  for (int64_t i = NAME(share)(task, job.tasks, job.chunks, 1); i < end; ++i) {
    const int64_t count = NAME(least)(job.chunk, job.length - i * job.chunk);
    job.leasts[i] = NAME(least_key)(job.x + i * job.chunk, count, job.flip);
  }
}

/* n: the length, whether to descend, and how many. */
static void NAME(blocked_top_k)(const void* const* in, void* const* out, const int64_t* n,
                                void* scratch, NAME(team) team) {
  const int64_t length = n[0], wanted = NAME(least)(n[2], length), longest = 64;
  int64_t* result = (int64_t*)out[0];
  for (int64_t i = wanted; i < n[2]; ++i) result[i] = 0;
  if (wanted == 0) return;
  /* Longer chunks leave fewer to sort, but more elements to read again. */
  int64_t chunk = 1;
  while (chunk < longest && chunk * (chunk + 1) * wanted <= length) chunk *= 2;
  /* Enough for the chunks, and for the elements of those that are chosen. */
  const int64_t room = NAME(least)(length, length / longest + longest * wanted + longest);
  int64_t *order = (int64_t*)scratch, *spare = order + room, *places = spare + room;
  WORD *leasts = (WORD*)(places + room), *keys = leasts + room;

  const int64_t chunks = (length + chunk - 1) / chunk, tasks = NAME(tasks_for)(team, 32 * length);
  NAME(chunks) job = {(const T*)in[0], leasts, length, chunk, chunks, tasks, n[1] ? -1 : 0};
  PARALLEL(team.host, NAME(find_leasts), &job, tasks);
  NAME(sorted_places)(order, spare, chunks, leasts, team.host);

  const int64_t last = order[wanted - 1];
  const WORD limit = leasts[last];
  int64_t found = 0;
  for (int64_t i = 0; i < chunks; ++i) {
    if (leasts[i] > limit || (leasts[i] == limit && i > last)) continue;
    const int64_t count = NAME(least)(chunk, length - i * chunk);
    WORD* own = keys + found;
    NAME(encode)(own, job.x + i * chunk, count, job.flip);
    for (int64_t j = 0; j < count; ++j) {
      const WORD key = own[j];
      keys[found] = key, places[found] = i * chunk + j;
      found += key <= limit;
    }
  }
  NAME(sorted_places)(order, spare, found, keys, team.host);
  for (int64_t i = 0; i < wanted; ++i) result[i] = places[order[i]];
}
