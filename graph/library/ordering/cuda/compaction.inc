#include "scan.inc"

// One chunk of a row. Without `places`, it leaves in `counts` how many of its elements are not 0.
// With them, it writes those positions after the earlier chunks', and the last chunk adds zeros.
template <int N, class T>
CT_INLINE void nonzero_chunk(Team<N> team, Index task, const T* x, int64_t* places, int64_t* counts,
                             Index length, Index wanted, Index chunks) {
  const auto add = [](Index a, Index b) { return a + b; };
  Index item = task, sum = 0;
  const Index chunk = take(&item, chunks), each = pieces(length, chunks);
  const Index begin = chunk * each, end = lesser(begin + each, length);
  const T* row = x + item * length;
  if (!places) {
    for (Index i = begin + team.member(); i < end; i += N) sum += row[i] != 0;
    sum = team.reduce(sum, add);
    if (team.member() == 0) counts[task] = sum;
    return;
  }
  for (Index i = team.member(); i < chunk; i += N) sum += counts[item * chunks + i];
  const Index before = team.reduce(sum, add), after = before + counts[task];
  places += item * wanted;
  scan_range<Exact<Index, 0>>(
      team, begin, end, &before, [&](Index i) -> Index { return row[i] != 0; },
      [&](Index i, Index found) {
        if (row[i] != 0 && found <= wanted) places[found - 1] = i;
      });
  if (chunk == chunks - 1) team.each(wanted - after, [&](Index i) { places[after + i] = 0; });
}
