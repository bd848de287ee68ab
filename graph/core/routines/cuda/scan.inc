#include "scaled.inc"

// Each kind of running total has a State, which stands for a run of rows. `load` makes that of one
// element, `then` joins two runs, and `value` gives the result at the end of a run from the start.

// A large part and a small one, so that the error does not grow with the number of rows.
template <class T>
struct FloatSum {
  struct State {
    T large, small;
  };
  const T* x;

  CT_MEMBER State load(Index at, Index) const { return {x[at], 0}; }
  static CT_MEMBER State then(State a, State b) {
    const T sum = a.large + b.large, taken = sum - a.large;
    const T lost = (a.large - (sum - taken)) + (b.large - taken) + (a.small + b.small);
    if (lost == 0 || lost != lost) return {sum, 0};
    const T large = sum + lost;
    return {large, large - large == 0 ? lost - (large - sum) : 0};
  }
  static CT_MEMBER T value(State state) { return state.large; }
};

template <class T>
struct FloatProduct {
  typedef Scaled<T> State;
  const T* x;

  CT_MEMBER State load(Index at, Index) const { return State::of(x[at]); }
  static CT_MEMBER State then(State a, State b) { return State::product(a, b); }
  static CT_MEMBER T value(State state) { return state.value(); }
};

// 0 and 1 are the sum and product of integers, and 2 and 3 the maximum and minimum.
template <class T, int Kind>
struct Exact {
  typedef T State;
  const T* x;

  CT_MEMBER T load(Index at, Index) const { return x[at]; }
  static CT_MEMBER T then(T a, T b) {
    if (Kind < 2) return (T)(Kind == 0 ? (uint64_t)a + (uint64_t)b : (uint64_t)a * (uint64_t)b);
    return a != a || (Kind == 2 ? a > b : a < b) ? a : b;
  }
  static CT_MEMBER T value(T state) { return state; }
};

// A run maps y to link * y + term. If masked, zero beats infinity and NaN.
template <class T, bool IsUpward, bool IsMasked>
struct Recurrence {
  struct State {
    Scaled<T> link;
    T term;
  };
  const T *links, *terms;

  CT_MEMBER State load(Index at, Index previous) const {
    return {Scaled<T>::of(links[IsUpward ? previous : at]), terms[at]};
  }
  static CT_MEMBER State then(State a, State b) {
    const Scaled<T> none = {0, 0};
    if (IsMasked && b.link.mantissa == 0) return b;
    if (!IsMasked || a.term != 0) b.term += (T)ldexp(b.link.mantissa * a.term, b.link.exponent);
    return {IsMasked && a.link.mantissa == 0 ? none : Scaled<T>::product(a.link, b.link), b.term};
  }
  static CT_MEMBER T value(State state) { return state.term; }
};

// Stores the running totals of [begin, end), which go on from `carried` unless that is null.
template <class Total, int N, class Load, class Store>
CT_INLINE void scan_range(Team<N> team, Index begin, Index end,
                          const typename Total::State* carried, Load load, Store store) {
  typedef typename Total::State State;
  const int run = 4;
  const auto then = [](State a, State b) { return Total::then(a, b); };
  State carry = carried ? *carried : State();
  for (Index tile = begin; tile < end; tile += N * run) {
    const Index first = tile + team.member() * run;
    State own[run];
#pragma unroll
    for (int k = 0; k < run; ++k) own[k] = load(lesser(first + k, end - 1));
    if (team.member() == 0 && (carried || tile > begin)) own[0] = then(carry, own[0]);
#pragma unroll
    for (int k = 1; k < run; ++k) own[k] = then(own[k - 1], own[k]);
    const State before = team.scan(own[run - 1], then, carry);
#pragma unroll
    for (int k = 0; k < run; ++k) {
      if (first + k < end) store(first + k, team.member() == 0 ? own[k] : then(before, own[k]));
    }
  }
}

// One chunk of one column. Without `y`, it leaves the chunk's total in `totals`. With it, `totals`
// must hold the running totals of the column's chunks.
template <int N, class Total, class T>
CT_INLINE void scan_chunk(Team<N> team, Index task, Total total, T* y, void* totals, Index rows,
                          Index columns, Index chunks, bool is_upward) {
  typedef typename Total::State State;
  const Index column = take(&task, columns), chunk = take(&task, chunks), item = task;
  const Index length = pieces(rows, chunks), end = lesser((chunk + 1) * length, rows);
  const Index step = is_upward ? -columns : columns;
  const Index start = (item * rows + (is_upward ? rows - 1 : 0)) * columns + column;
  State* own = (State*)totals + (chunks > 1 ? (item * columns + column) * chunks + chunk : 0);
  scan_range<Total>(
      team, chunk * length, end, y && chunk > 0 ? own - 1 : nullptr,
      [&](Index i) { return total.load(start + i * step, start + (i - (i > 0)) * step); },
      [&](Index i, State state) {
        if (y) y[start + i * step] = Total::value(state);
        if (!y && i == end - 1) *own = state;
      });
}

// The last chunks of a column may be empty, and then have no total.
template <int N, class Total>
CT_INLINE void scan_totals(Team<N> team, Index task, Total, void* totals, Index rows,
                           Index chunks) {
  typedef typename Total::State State;
  State* own = (State*)totals + task * chunks;
  scan_range<Total>(
      team, 0, pieces(rows, pieces(rows, chunks)), nullptr, [&](Index i) { return own[i]; },
      [&](Index i, State state) { own[i] = state; });
}
