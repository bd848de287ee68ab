#include "order.inc"

/* Bisection. n: the lengths of the sorted vector and of the values, and whether to pass equals. */
static void NAME(searchsorted)(const void* const* in, void* const* out, const int64_t* n,
                               void* scratch) {
  const T *sorted = (const T*)in[0], *values = (const T*)in[1];
  int64_t* places = (int64_t*)out[0];
  (void)scratch;
  for (int64_t i = 0; i < n[1]; ++i) {
    int64_t place = 0;
    for (int64_t left = n[0]; left > 0; left /= 2) {
      const T probe = sorted[place + left / 2];
      const int64_t passes =
          n[2] ? !NAME(precedes)(values[i], probe) : NAME(precedes)(probe, values[i]);
      place += (left - left / 2) & -passes;
    }
    places[i] = place;
  }
}
