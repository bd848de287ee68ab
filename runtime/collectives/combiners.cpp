#include "collectives/combiners.hpp"

#include <cmath>
#include <type_traits>

namespace croton::runtime {
namespace {

/// Open MPI's vector code saturates at 8 and 16 bits, while its scalar code wraps.
template <class T>
T wrapping_sum(T kept, T other) {
  using Bits = std::make_unsigned_t<T>;
  return static_cast<T>(static_cast<Bits>(kept) + static_cast<Bits>(other));
}

/// MPI's own may drop a NaN, give ranks different zeros, or compare uint64 as signed.
template <class T, bool kIsMax>
T extreme(T kept, T other) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(other)) return other;
    if (std::isnan(kept)) return kept;
    if (other == kept) return std::signbit(other) != kIsMax ? other : kept;
  }
  return (other > kept) == kIsMax ? other : kept;
}

template <class T, T kCombine(T, T)>
void combine_all(void* in, void* in_out, int* count, OpenMpi::Handle* /*type*/) {
  const T* others = static_cast<const T*>(in);
  T* kept = static_cast<T*>(in_out);
  for (int i = 0, end = *count; i < end; ++i) kept[i] = kCombine(kept[i], others[i]);
}

template <class T>
OpenMpi::Combiner* combiner_for(Combine combine) {
  if (combine == Combine::max) return combine_all<T, extreme<T, true>>;
  if (combine == Combine::min) return combine_all<T, extreme<T, false>>;
  if constexpr (std::is_integral_v<T>) return combine_all<T, wrapping_sum<T>>;
  return nullptr;
}

}  // namespace

OpenMpi::Combiner* combiner_of(DType dtype, Combine combine) {
  switch (dtype) {
    case int8: return combiner_for<std::int8_t>(combine);
    case int16: return combiner_for<std::int16_t>(combine);
    case int32: return combiner_for<std::int32_t>(combine);
    case int64: return combiner_for<std::int64_t>(combine);
    case bool_:
    case uint8: return combiner_for<std::uint8_t>(combine);
    case uint16: return combiner_for<std::uint16_t>(combine);
    case uint32: return combiner_for<std::uint32_t>(combine);
    case uint64: return combiner_for<std::uint64_t>(combine);
    case float64: return combiner_for<double>(combine);
    default: return combiner_for<float>(combine);  // Halves travel as float32.
  }
}

}  // namespace croton::runtime
