#include "team.inc"

// Unsigned keys in the order of sorting: NaN comes last, and the two zeros are equal.
template <class Key, class T>
CT_INLINE Key key_of(T x) {
  const Key sign = (Key)1 << (8 * sizeof(Key) - 1);
  if ((T)0.5 == 0) return (T)-1 < (T)1 ? (Key)x ^ sign : (Key)x;
  if (x != x) return ~(Key)0;
  Key bits = 0;
  memcpy(&bits, &x, sizeof x);
  return x < 0 ? ~bits : bits | sign;
}

template <class Key, class T>
CT_INLINE void searchsorted(Team<1>, Index task, const T* sorted, const T* values, int64_t* places,
                            Index length, Index count, bool passes_equals) {
  const Key key = key_of<Key>(values[task]);
  Index item = task, place = 0;
  take(&item, count);
  for (Index left = length; left > 0; left /= 2) {
    const Key probe = key_of<Key>(sorted[item * length + place + left / 2]);
    if (passes_equals ? probe <= key : probe < key) place += left - left / 2;
  }
  places[task] = place;
}

// A merge sort of each row, which keeps only the first `kept` elements of every sorted run. Each
// row has `width` of room in `keys` and `places`. The run that spans its row goes to `order`.
template <class Key, class Place, int Tile>
struct Sort {
  int64_t* order;
  Key* keys;
  Place* places;
  Index items, length, kept, width;

  // A row takes 2^bits elements of a tile.
  CT_MEMBER int bits() const {
    int bits = 0;
    while (1 << bits < lesser(length, Tile)) ++bits;
    return bits;
  }
  CT_MEMBER Index tiles() const { return pieces(items, Tile >> bits()) * pieces(length, Tile); }
  CT_MEMBER Index shares(Index pass, int share) const {
    const Index span = (Index)2 * Tile << pass;
    return items * pieces(length, span) * pieces(lesser(span, kept), share);
  }
};

// The first runs: a bitonic sort in shared memory of one tile, which holds a part of a long row or
// several short ones. Positions break ties, so it is stable.
template <int N, class T, class Key, class Place, int Tile>
CT_INLINE void sort_tile(Team<N> team, Index task, Sort<Key, Place, Tile> sort, const T* x,
                         bool descends, Key* keys, uint16_t* places) {
  const int bits = sort.bits(), span = 1 << bits;
  const Index tile = take(&task, pieces(sort.length, Tile)), first_item = task * (Tile >> bits);
  const Index count = lesser(sort.length - tile * Tile, span);
  const Index used = lesser(sort.items - first_item, Tile >> bits) * span;
  team.each(used, [&](int i) {
    const int place = places[i] = i & (span - 1);
    keys[i] = ~(Key)0;
    if (place >= count) return;
    const Key key = key_of<Key>(x[(first_item + (i >> bits)) * sort.length + tile * Tile + place]);
    keys[i] = descends ? ~key : key;
  });
  for (int run = 1; run < span; run *= 2) {
    for (int gap = run; gap > 0; gap /= 2) {
      team.each(used / 2, [&](int pair) {
        // The first step mirrors the second run, so every comparison is ascending.
        const int i = 2 * pair - (pair & (gap - 1)), j = i ^ (gap == run ? 2 * run - 1 : gap);
        if (keys[j] < keys[i] || (keys[j] == keys[i] && places[j] < places[i]))
          trade(keys[i], keys[j]), trade(places[i], places[j]);
      });
    }
  }
  team.each(used, [&](int i) {
    const Index item = first_item + (i >> bits), rank = i & (span - 1);
    const Index to = item * sort.width + tile * lesser(Tile, sort.kept) + rank;
    if (rank >= lesser(count, sort.kept)) return;
    if (sort.length <= Tile) {
      sort.order[item * sort.kept + rank] = places[i];
    } else {
      sort.keys[to] = keys[i], sort.places[to] = (Place)(tile * Tile + places[i]);
    }
  });
}

// A thread makes `share` elements of the merger of two runs, after finding where it starts in both.
// The passes go back and forth between two sets of rows.
template <class Key, class Place, int Tile>
CT_INLINE void merge_runs(Team<1>, Index task, Sort<Key, Place, Tile> sort, Index pass, int share) {
  const Index run = (Index)Tile << pass, all = sort.items * sort.width;
  const Index held = lesser(run, sort.kept), made = lesser(2 * run, sort.kept);
  const Index first = take(&task, pieces(made, share)) * share;
  const Index pair = take(&task, pieces(sort.length, 2 * run)), item = task;
  const Index rest = sort.length - pair * 2 * run;
  const Index lefts = lesser(rest, held), rights = rest > run ? lesser(rest - run, held) : 0;
  const Index end = lesser(first + share, lesser(lefts + rights, made));
  if (first >= end) return;
  const Index from = pass % 2 * all + item * sort.width + pair * 2 * held;
  const Index to = (1 - pass % 2) * all + item * sort.width + pair * made;
  const Key* keys = sort.keys + from;
  Index left = first > rights ? first - rights : 0;
  for (Index most = lesser(first, lefts); left < most;) {
    const Index middle = (left + most) / 2;
    if (keys[middle] <= keys[held + first - 1 - middle]) {
      left = middle + 1;
    } else {
      most = middle;
    }
  }
  for (Index rank = first, right = first - left; rank < end; ++rank) {
    const bool takes_right = right < rights && (left == lefts || keys[held + right] < keys[left]);
    const Index source = takes_right ? held + right++ : left++;
    if (2 * run >= sort.length) {
      sort.order[item * sort.kept + rank] = sort.places[from + source];
    } else {
      sort.keys[to + rank] = keys[source], sort.places[to + rank] = sort.places[from + source];
    }
  }
}

// One value of a sorted row. Without `ranks` they are all taken. A rank beyond the row gets 0.
template <class T>
CT_INLINE void read_sorted(Team<1>, Index task, const T* x, const int64_t* order,
                           const int64_t* ranks, T* values, Index length, Index count) {
  Index item = task;
  const Index place = take(&item, count), rank = ranks ? ranks[task] : place;
  values[task] = rank >= 0 && rank < length ? x[item * length + order[item * length + rank]] : 0;
}
