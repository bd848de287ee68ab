// Attention that never stores its weights. A block takes a tile of 64 queries or keys, and walks
// over tiles of the other kind. Each thread has four by four of the weights between the two.
namespace ct_attention {

constexpr int kTile = 64, kDepth = 16;
enum Goal { kOutput, kQueryGradient, kKeyGradient, kValueGradient };

// The rows of one head. `Number` converts its elements to and from floats.
template <class Number>
struct Matrix {
  typename Number::Stored *start;
  int64_t stride, rows;

  __device__ float operator()(int64_t row, int column) const {
    return row < rows ? Number::widen(start[row * stride + column]) : 0.0f;
  }
};

struct Tiles {
  __align__(16) float own[kDepth][kTile + 4];
  __align__(16) float other[kDepth][kTile + 4];
  // By the other kind of position, and then by the block's own.
  __align__(16) float wide[kTile][kTile + 4];
  float totals[kTile], means[kTile];
};

struct __align__(16) Four {
  float at[4];
};

// `sums += left' right` over so many steps. With care, a zero beats NaN and infinity.
CT_INLINE void multiply(float (&sums)[4][4], const float (*left)[kTile + 4],
                        const float (*right)[kTile + 4], bool takes_care) {
#pragma unroll 4
  for (int k = 0; k < kDepth; ++k) {
    const Four a = *(const Four *)&left[k][threadIdx.x / 16 * 4];
    const Four b = *(const Four *)&right[k][threadIdx.x % 16 * 4];
    if (takes_care) {
#pragma unroll
      for (int e = 0; e < 16; ++e) {
        if (a.at[e / 4] != 0 && b.at[e % 4] != 0) sums[e / 4][e % 4] += a.at[e / 4] * b.at[e % 4];
      }
    } else {
#pragma unroll
      for (int e = 0; e < 16; ++e) sums[e / 4][e % 4] += a.at[e / 4] * b.at[e % 4];
    }
  }
}

// The products of a tile of rows of `own` with a tile of rows of `other`.
template <int kFeatures, class Number>
CT_INLINE void compare(float (&sums)[4][4], Tiles &tiles, const Matrix<Number> &own, int64_t first,
                       const Matrix<Number> &other, int64_t start, bool takes_care) {
#pragma unroll 1
  for (int step = 0; step < kFeatures; step += kDepth) {
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < 4; ++turn) {
      const int k = threadIdx.x % kDepth, row = threadIdx.x / kDepth + 16 * turn;
      tiles.own[k][row] = step + k < kFeatures ? own(first + row, step + k) : 0.0f;
      tiles.other[k][row] = step + k < kFeatures ? other(start + row, step + k) : 0.0f;
    }
    __syncthreads();
    multiply(sums, tiles.own, tiles.other, takes_care);
  }
}

// Adds the weights' product with a tile of rows of `other`, for 64 features from `feature` on.
template <int kFeatures, class Number>
CT_INLINE void mix(float (&sums)[4][4], Tiles &tiles, const Matrix<Number> &other, int64_t start,
                   int feature, bool takes_care) {
#pragma unroll 1
  for (int step = 0; step < kTile; step += kDepth) {
    __syncthreads();
#pragma unroll
    for (int turn = 0; turn < 4; ++turn) {
      const int column = threadIdx.x % kTile, k = threadIdx.x / kTile + 4 * turn;
      tiles.other[k][column] =
          feature + column < kFeatures ? other(start + step + k, feature + column) : 0.0f;
    }
    __syncthreads();
    multiply(sums, tiles.wide + step, tiles.other, takes_care);
  }
}

CT_INLINE float row_sum(float x) {
  for (int distance = 1; distance < 16; distance *= 2) x += __shfl_xor_sync(~0u, x, distance);
  return x;
}

CT_INLINE float row_maximum(float x) {
  for (int distance = 1; distance < 16; distance *= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, distance));
  return x;
}

CT_INLINE float hard_product(float a, float b) { return a == 0 || b == 0 ? 0.0f : a * b; }

template <class Number, int kKeyFeatures, int kValueFeatures, bool kIsCausal, bool kHasMask>
struct Head {
  Matrix<Number> queries, keys, values, output, seed;
  // A score gets `added`. Where that is minus infinity or NaN, it is hidden and becomes `fill`.
  const float *added, *fill;
  int64_t added_stride, fill_stride;
  // The logarithm of each query's sum of exponentials.
  float *totals;
  float scale;

  __device__ float score(float product, int64_t query, int64_t key, bool &is_seen) const {
    is_seen = query < queries.rows && key < keys.rows && !(kIsCausal && key > query);
    if (!is_seen) return -CT_INF;
    if (!kHasMask) return scale * product;
    const float bias = added[query * added_stride + key];
    is_seen = bias > -CT_INF;
    return is_seen ? scale * product + bias : fill[query * fill_stride + key];
  }

  // Each query's total, and the mean under its weights of their gradients.
  __device__ void load_rows(Tiles &tiles, int64_t first, bool needs_means) const {
    const int row = threadIdx.x / 4;
    float mean = 0;
    for (int k = threadIdx.x % 4; needs_means && k < kValueFeatures; k += 4)
      mean += hard_product(seed(first + row, k), output(first + row, k));
    for (int distance = 1; distance < 4; distance *= 2) mean += __shfl_xor_sync(~0u, mean, distance);
    __syncthreads();
    if (threadIdx.x % 4 != 0) return;
    tiles.means[row] = mean;
    tiles.totals[row] = first + row < queries.rows ? totals[first + row] : 0.0f;
  }

  // Writes a tile of `result`, and says whether this thread's part of it is finite.
  template <Goal kGoal>
  __device__ bool attempt(Tiles &tiles, const Matrix<Number> &result, int64_t first,
                          bool takes_care) const {
    constexpr bool kOwnsQueries = kGoal <= kQueryGradient;
    constexpr bool kTakesSlopes = kGoal == kQueryGradient || kGoal == kKeyGradient;
    constexpr int kFeatures = kTakesSlopes ? kKeyFeatures : kValueFeatures;
    constexpr int kParts = (kFeatures + kTile - 1) / kTile;
    const int top = threadIdx.x / 16 * 4, left = threadIdx.x % 16 * 4;
    const Matrix<Number> &other = kOwnsQueries ? keys : queries;
    const int64_t end =
        kIsCausal && kOwnsQueries && first + kTile < other.rows ? first + kTile : other.rows;
    float sums[kParts][4][4] = {}, peaks[4] = {-CT_INF, -CT_INF, -CT_INF, -CT_INF}, counts[4] = {};
    if (kGoal == kQueryGradient) load_rows(tiles, first, true);
    for (int64_t start = kIsCausal && !kOwnsQueries ? first : 0; start < end; start += kTile) {
      float wide[4][4] = {}, slopes[4][4] = {};
      if (!kOwnsQueries) load_rows(tiles, start, kTakesSlopes);
      compare<kKeyFeatures>(wide, tiles, kOwnsQueries ? queries : keys, first, other, start, false);
      if (kTakesSlopes) {
        compare<kValueFeatures>(slopes, tiles, kOwnsQueries ? seed : values, first,
                                kOwnsQueries ? values : seed, start, takes_care);
      }
#pragma unroll
      for (int e = 0; e < 16; ++e) {
        const int i = top + e / 4, j = left + e % 4, row = kOwnsQueries ? i : j;
        float &x = wide[e / 4][e % 4];
        bool is_seen;
        x = kOwnsQueries ? score(x, first + i, start + j, is_seen) : score(x, start + j, first + i, is_seen);
        if (kGoal != kOutput) x = x == -CT_INF ? 0.0f : expf(x - tiles.totals[row]);
        if (kTakesSlopes)
          x = is_seen ? scale * hard_product(x, slopes[e / 4][e % 4] - tiles.means[row]) : 0.0f;
      }
#pragma unroll
      for (int i = 0; kGoal == kOutput && i < 4; ++i) {
        float *x = wide[i];
        const float peak = fmaxf(peaks[i], row_maximum(fmaxf(fmaxf(x[0], x[1]), fmaxf(x[2], x[3]))));
        const float shift = peak > -CT_INF ? peak : 0.0f, shrink = expf(peaks[i] - shift);
        peaks[i] = peak;
        counts[i] *= shrink;
#pragma unroll
        for (int j = 0; j < 4; ++j) counts[i] += x[j] = expf(x[j] - shift);
#pragma unroll
        for (int e = 0; e < 4 * kParts; ++e)
          sums[e / 4][i][e % 4] = shrink == 0 ? 0.0f : shrink * sums[e / 4][i][e % 4];
      }
#pragma unroll
      for (int j = 0; j < 4; ++j)
        *(Four *)&tiles.wide[left + j][top] = {{wide[0][j], wide[1][j], wide[2][j], wide[3][j]}};
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        mix<kFeatures>(sums[part], tiles,
                       kGoal == kOutput ? values : (kGoal == kValueGradient ? seed : other), start,
                       part * kTile, takes_care);
      }
    }
    bool is_finite = true;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int64_t row = first + top + i;
      // With no keys at all, the output is an empty sum.
      const float count = kGoal == kOutput && keys.rows > 0 ? row_sum(counts[i]) : 1.0f;
      if (row >= result.rows) continue;
      if (kGoal == kOutput && left == 0) totals[row] = peaks[i] + logf(count);
#pragma unroll
      for (int e = 0; e < 4 * kParts; ++e) {
        const int column = e / 4 * kTile + left + e % 4;
        const float x = sums[e / 4][i][e % 4];
        is_finite = is_finite && x - x == 0;
        if (column < kFeatures) result.start[row * result.stride + column] = Number::round(x / count);
      }
    }
    return is_finite;
  }

  // Care costs three times as much, and matters only where the plain way is not finite.
  template <Goal kGoal>
  __device__ void write(Tiles &tiles, const Matrix<Number> &result, int64_t first) const {
    for (int takes_care = 0; takes_care < 2 && first < result.rows; ++takes_care) {
      if (__syncthreads_and(attempt<kGoal>(tiles, result, first, takes_care))) break;
    }
  }
};

}  // namespace ct_attention
