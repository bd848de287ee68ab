#include "order.inc"

/* The start of argsort's result, by insertion. n: the length, whether to descend, and how many. */
static void NAME(top_k)(const void* const* in, void* const* out, const int64_t* n, void* scratch) {
  const T* x = (const T*)in[0];
  const int64_t length = n[0], descending = n[1], wanted = n[2];
  int64_t* order = (int64_t*)out[0];
  T* best = (T*)scratch;
  for (int64_t i = 0; i < length; ++i) {
    const T value = x[i];
    int64_t rank = i < wanted ? i : wanted;
    for (; rank > 0; --rank) {
      const T rival = best[rank - 1];
      if (!(descending ? NAME(precedes)(rival, value) : NAME(precedes)(value, rival))) break;
      if (rank == wanted) continue;
      best[rank] = rival;
      order[rank] = order[rank - 1];
    }
    if (rank == wanted) continue;
    best[rank] = value;
    order[rank] = i;
  }
}
