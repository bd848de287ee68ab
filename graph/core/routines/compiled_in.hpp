#pragma once

// Compiles routines' C into Croton for the interpreter: with one lane, as a check on the vector
// code. Include this last, and then the C inside `template <class T> struct Compiled { ... };`.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "routines/blocked.hpp"

#define CT_LANES 1
#define CT_UNROLLED
#define CT_INLINE static
#define CT_NAN std::numeric_limits<T>::quiet_NaN()
#define NAME(name) routine_##name
#define WRAPPING std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>
#define BITS routines::SignedOfSize<sizeof(T)>
#define WORD routines::SignedOfSize<sizeof(T) == 8 ? 8 : 4>
#define BUILTIN(name) std::name
#define CT_CONVERT(x, type) static_cast<type>(x)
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
#define OUTLINED static
#define HOST void
#define WORKERS(host) 1
#define PREFETCH(p) (void)(p)
#define ROOM 0
#define PARALLEL(host, task, job, tasks) routines::run_in_turn(task, job, tasks)
#define MULTIPLY routines::multiply_plainly<T>
#define TRANSPOSE routines::transpose_plainly<T>

// The first two fields of an ir::Routine: the C of that name, as text and as compiled here.
#define C_FOR_TYPES(name, ...)                                    \
  &c_files::name, [](DType dtype) {                               \
    return routines::instance_among<__VA_ARGS__>(                 \
        dtype, []<class T> { return &Compiled<T>::NAME(name); }); \
  }
#define NUMBER_TYPES                                                                  \
  float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, \
      std::uint16_t, std::uint32_t, std::uint64_t
#define C_FOR_FLOATS(name) C_FOR_TYPES(name, float, double)
#define C_FOR_NUMBERS(name) C_FOR_TYPES(name, NUMBER_TYPES)
// The same fields of an ir::BlockedForm. Plain loops need neither threads nor room.
#define TEAM_C_FOR_TYPES(name, ...)                                                          \
  &c_files::name, [](DType dtype) {                                                          \
    return routines::instance_among<__VA_ARGS__>(dtype, []<class T> {                        \
      return +[](const void* const* in, void* const* out, const int64_t* n, void* scratch) { \
        Compiled<T>::NAME(name)(in, out, n, scratch, {});                                    \
      };                                                                                     \
    });                                                                                      \
  }
#define BLOCKED_C(name) TEAM_C_FOR_TYPES(blocked_##name, float, double)
#define TEAM_C_FOR_NUMBERS(name) TEAM_C_FOR_TYPES(name, NUMBER_TYPES)

namespace croton::routines {

template <std::size_t kBytes>
using SignedOfSize =
    std::conditional_t<kBytes <= 2, std::conditional_t<kBytes == 1, std::int8_t, std::int16_t>,
                       std::conditional_t<kBytes == 4, std::int32_t, std::int64_t>>;

inline void run_in_turn(void (*task)(void*, std::int64_t, int), void* job, std::int64_t tasks) {
  for (std::int64_t i = 0; i < tasks; ++i) task(job, i, 0);
}

template <class T>
void multiply_plainly(T* c, std::int64_t c_row, int sign, const T* a, std::int64_t a_row,
                      std::int64_t a_column, const T* b, std::int64_t b_row, std::int64_t b_column,
                      std::int64_t rows, std::int64_t columns, std::int64_t depth, char* /*room*/) {
  for (std::int64_t i = 0; i < rows; ++i) {
    T* row = c + i * c_row;
    if (sign == 0) std::fill_n(row, columns, T{0});
    for (std::int64_t k = 0; k < depth; ++k) {
      const T factor = sign < 0 ? -a[i * a_row + k * a_column] : a[i * a_row + k * a_column];
      for (std::int64_t j = 0; j < columns; ++j) row[j] += factor * b[k * b_row + j * b_column];
    }
  }
}

template <class T>
void transpose_plainly(T* to, std::int64_t to_row, const T* from, std::int64_t from_row,
                       std::int64_t rows, std::int64_t columns) {
  for (std::int64_t i = 0; i < rows; ++i) {
    for (std::int64_t j = 0; j < columns; ++j) to[j * to_row + i] = from[i * from_row + j];
  }
}

template <class... Types>
ir::RoutineFunction instance_among(DType dtype, auto instance) {
  ir::RoutineFunction found = nullptr;
  ((found = dtype_of<Types>() == dtype ? instance.template operator()<Types>() : found), ...);
  return found;
}

}  // namespace croton::routines
