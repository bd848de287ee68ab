/* Whether x[i] follows x[j] in a stable sort. */
static int NAME(follows)(const T* x, int64_t i, int64_t j, int64_t descending) {
  const T a = x[descending ? j : i], b = x[descending ? i : j];
  if (a == b || (IS_NAN(a) && IS_NAN(b))) return i > j;
  return IS_NAN(a) || a > b;
}

/* Puts `place` at `at` or below it, in a heap of places whose root comes last in the sort. */
static void NAME(sink)(int64_t* heap, int64_t size, int64_t at, int64_t place, const T* x,
                       int64_t descending) {
  for (int64_t child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
    child += child + 1 < size && NAME(follows)(x, heap[child + 1], heap[child], descending);
    if (NAME(follows)(x, place, heap[child], descending)) break;
    heap[at] = heap[child];
  }
  heap[at] = place;
}

/* The start of argsort's result, by a heap, which needs little code and no memory.
   n: the length, whether to descend, and how many. */
static void NAME(top_k)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const T* x = (const T*)in[0];
  const int64_t length = n[0], descending = n[1], wanted = n[2] < length ? n[2] : length;
  int64_t* heap = (int64_t*)out[0];
  (void)scratch;
  for (int64_t i = wanted; i < n[2]; ++i) heap[i] = 0;
  for (int64_t i = wanted - 1; i >= 0; --i) NAME(sink)(heap, wanted, i, i, x, descending);
  for (int64_t i = wanted; i < length && wanted > 0; ++i) {
    if (NAME(follows)(x, heap[0], i, descending)) NAME(sink)(heap, wanted, 0, i, x, descending);
  }
  for (int64_t size = wanted - 1; size > 0; --size) {
    const int64_t last = heap[0];
    NAME(sink)(heap, size, 0, heap[size], x, descending);
    heap[size] = last;
  }
}
