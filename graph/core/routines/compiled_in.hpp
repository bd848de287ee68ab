#pragma once

// Compiles routines' C into Croton for the interpreter: with one lane, as a check on the vector
// code. Include this last, and then the C inside `template <class T> struct Compiled { ... };`.

#include <cmath>
#include <limits>

#include "routines/routine.hpp"

#define CT_LANES 1
#define CT_NAN std::numeric_limits<T>::quiet_NaN()
#define NAME(name) routine_##name
#define WRAPPING std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>
#define IS_NAN(x) std::isnan(x)
#define SQRT(x) std::sqrt(x)
#define ABS(x) std::abs(x)
#define EPSILON std::numeric_limits<T>::epsilon()
#define SMALL std::sqrt(std::numeric_limits<T>::min())
#define VECTOR Vector
#define WIDTH std::int64_t{1}
#define LOAD(p) (*(p))
#define AT(p) (*(p))
#define HELPER static

// The first two fields of an ir::Routine: the C of that name, as text and as compiled here.
#define C_FOR_TYPES(name, ...)                                    \
  &c_files::name, [](DType dtype) {                               \
    return routines::instance_among<__VA_ARGS__>(                 \
        dtype, []<class T> { return &Compiled<T>::NAME(name); }); \
  }
#define C_FOR_FLOATS(name) C_FOR_TYPES(name, float, double)
#define C_FOR_NUMBERS(name)                                                               \
  C_FOR_TYPES(name, float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, \
              std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t)

namespace croton::routines {

template <class... Types>
ir::RoutineFunction instance_among(DType dtype, auto instance) {
  ir::RoutineFunction found = nullptr;
  ((found = dtype_of<Types>() == dtype ? instance.template operator()<Types>() : found), ...);
  return found;
}

}  // namespace croton::routines
