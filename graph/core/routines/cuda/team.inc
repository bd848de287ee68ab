typedef int64_t Index;

CT_INLINE Index lesser(Index a, Index b) { return a < b ? a : b; }
CT_INLINE Index pieces(Index count, Index each) { return (count + each - 1) / each; }

template <class V>
CT_INLINE V from_lane(V value, int lane) {
  int words[(sizeof(V) + 3) / 4] = {};
  memcpy(words, &value, sizeof(V));
#pragma unroll
  for (int i = 0; i < (int)(sizeof(V) + 3) / 4; ++i) words[i] = __shfl_sync(~0u, words[i], lane);
  memcpy(&value, words, sizeof(V));
  return value;
}

// The threads that work on one task: one, a warp, or a whole block. All of them make each call.
// Loops end with a barrier and exchanges begin with one, so a value that all members read must not
// be written before the next of either.
template <int N>
struct Team {
  static constexpr int kLanes = N == 1 ? 1 : 32, kWarps = N / kLanes;
  // For a block: shared memory, with 32 bytes per warp.
  void* exchange;

  CT_MEMBER int member() const { return threadIdx.x % N; }

  CT_MEMBER void sync() const {
    if (kWarps > 1) __syncthreads();
    if (N == 32) __syncwarp();
  }

  template <class F>
  CT_MEMBER void each(Index count, F f) const {
    for (Index i = member(); i < count; i += N) f(i);
    sync();
  }

  // Neighbours take neighbouring columns.
  template <class F>
  CT_MEMBER void each(Index rows, Index columns, F f) const {
    const int width = columns < 1 ? 1 : (int)lesser(columns, N + 1);
    Index i = member() / width, j = member() % width;
    while (i < rows && columns > 0) {
      f(i, j);
      i += N / width, j += N % width;
      if (j >= columns) j -= columns, ++i;
    }
    sync();
  }

  // Each warp is a team of its own for the rows that it takes.
  template <class F>
  CT_MEMBER void each_row(Index begin, Index end, F f) const {
    for (Index i = begin + member() / kLanes; i < end; i += kWarps) f(Team<kLanes>{}, i);
    sync();
  }

  // Gives what `lane` of each warp holds.
  template <class V>
  CT_MEMBER const V* posted(V value, int lane) const {
    static_assert(sizeof(V) <= 32, "too large to exchange");
    if (member() % 32 == lane) ((V*)exchange)[member() / 32] = value;
    sync();
    return (const V*)exchange;
  }

  template <class V>
  CT_MEMBER V from_first(V value) const {
    sync();
    if (kWarps > 1) return posted(value, 0)[0];
    return N == 1 ? value : from_lane(value, 0);
  }

  // All members get the same bits, so they may branch on them.
  template <class V, class F>
  CT_MEMBER V reduce(V value, F combine) const {
    sync();
#pragma unroll
    for (int distance = 1; distance < kLanes; distance *= 2)
      value = combine(value, from_lane(value, member() % 32 ^ distance));
    if (kWarps == 1) return N == 1 ? value : from_lane(value, 0);
    const V* parts = posted(value, 0);
    value = parts[0];
    for (int warp = 1; warp < kWarps; ++warp) value = combine(value, parts[warp]);
    return value;
  }

  // Combines the values of the earlier members, if there are any. `total` gets those of all.
  template <class V, class F>
  CT_MEMBER V scan(V value, F combine, V& total) const {
    if (N == 1) return total = value;
    const int lane = member() % 32;
    sync();
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
      const V earlier = from_lane(value, (lane - distance) & 31);
      if (lane >= distance) value = combine(earlier, value);
    }
    V before = from_lane(value, (lane - 1) & 31);
    if (kWarps == 1) return total = from_lane(value, 31), before;
    const V* parts = posted(value, 31);
    total = parts[0];
    for (int warp = 1; warp < kWarps; ++warp) {
      if (warp == member() / 32) before = lane == 0 ? total : combine(total, before);
      total = combine(total, parts[warp]);
    }
    return before;
  }

  template <class T>
  CT_MEMBER T dot(const T* x, const T* y, Index count) const {
    T sum = 0;
    for (Index i = member(); i < count; i += N) sum += x[i] * y[i];
    return reduce(sum, [](T a, T b) { return a + b; });
  }

  // The first index with the largest key. NaN is passed over.
  template <class F>
  CT_MEMBER Index best(Index count, F key) const {
    struct Entry {
      decltype(key(0)) score;
      Index index;
    } own = {-CT_INF, 0};
    const auto better = [](Entry a, Entry b) {
      return b.score > a.score || (b.score == a.score && b.index < a.index) ? b : a;
    };
    for (Index i = member(); i < count; i += N) own = better(own, {key(i), i});
    return reduce(own, better).index;
  }

  template <class T>
  CT_MEMBER void fill(T* x, Index count, float value) const {
    each(count, [&](Index i) { x[i] = value; });
  }
};

template <int N>
using Warp = Team<Team<N>::kLanes>;

template <class T>
CT_INLINE void trade(T& a, T& b) {
  const T old = a;
  a = b, b = old;
}

template <class T>
CT_INLINE T magnitude(T x) {
  return (T)fabs(x);
}

// `x` has that many rows and columns.
template <int N, class T>
CT_INLINE void transpose(Team<N> team, T* y, const T* x, Index rows, Index columns) {
  team.each(rows, columns, [&](Index i, Index j) { y[j * rows + i] = x[i * columns + j]; });
}

// `count` rows of (x + x') / 2.
template <int N, class T>
CT_INLINE void symmetric_part(Team<N> team, T* y, const T* x, Index size, Index first,
                              Index count) {
  team.each(count, size, [&](Index k, Index j) {
    const Index i = first + k;
    const T own = x[i * size + j], mirrored = x[j * size + i];
    y[i * size + j] = own == mirrored ? own : own / 2 + mirrored / 2;
  });
}
