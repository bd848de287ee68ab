/* Merges the sorted runs [begin, middle) and [middle, end) into the other pair of arrays.
   The second is no longer than the first. */
static void NAME(merge)(const T* keys, const int64_t* places, T* to_keys, int64_t* to_places,
                        int64_t begin, int64_t middle, int64_t end) {
  int64_t left = begin, right = middle, to = begin, last_left = middle - 1, last_right = end - 1;
  int64_t stop = end;
  /* From both ends at once, while neither run can give out: the two overlap in the processor.
     The choices are look-ups, since a branch would be mispredicted half of the time. */
  for (; to - begin < end - middle; ++to) {
    const int64_t right_first = keys[right] < keys[left];
    const int64_t left_last = keys[last_right] < keys[last_left];
    const int64_t heads[2] = {left, right}, low = heads[right_first];
    const int64_t tails[2] = {last_right, last_left}, high = tails[left_last];
    to_keys[to] = keys[low], to_places[to] = places[low];
    to_keys[--stop] = keys[high], to_places[stop] = places[high];
    right += right_first, left += 1 - right_first;
    last_left -= left_last, last_right -= 1 - left_last;
  }
  for (; to < stop; ++to) {
    const int64_t from =
        right < end && (left == middle || keys[right] < keys[left]) ? right++ : left++;
    to_keys[to] = keys[from], to_places[to] = places[from];
  }
}

/* A stable merge sort. n: the length, and whether to descend. */
static void NAME(argsort)(const void* const* in, void* const* out, const int64_t* n,
                          void* scratch) {
  const T* x = (const T*)in[0];
  const int64_t length = n[0], last = length - 1, descending = n[1];
  int64_t *order = (int64_t*)out[0], *places = (int64_t*)scratch, count = 0, nans = length;
  T* keys = (T*)(places + 2 * length);
  int64_t from = 0;
  /* Descending is ascending with the input and the result both reversed. */
  for (int64_t i = 0; i < length; ++i) {
    const int64_t place = descending ? last - i : i;
    if (IS_NAN(x[place])) continue;
    keys[count] = x[place];
    places[count++] = place;
  }
  for (int64_t run = 1; run < count; run *= 2, from = length - from) {
    for (int64_t begin = 0; begin < count; begin += 2 * run) {
      const int64_t middle = begin + run < count ? begin + run : count;
      NAME(merge)(keys + from, places + from, keys + (length - from), places + (length - from),
                  begin, middle, middle + run < count ? middle + run : count);
    }
  }
  for (int64_t i = last; nans > count; --i) {
    const int64_t place = descending ? last - i : i;
    if (IS_NAN(x[place])) places[from + --nans] = place;
  }
  for (int64_t i = 0; i < length; ++i) order[descending ? last - i : i] = places[from + i];
}
