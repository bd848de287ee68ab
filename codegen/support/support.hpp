#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "croton/dtype.hpp"

namespace croton::codegen {

enum class Lanes : std::uint8_t {
  one,   // Plain scalars.
  of32,  // As many lanes as the machine's vector holds 32-bit values.
  of64,  // As many as it holds 64-bit values, and at least one.
  of16,  // For loops that touch nothing wider.
  of8,
};

/// The lanes with which a type of 32 or 64 bits fills a register.
inline Lanes native_lanes(DType dtype) { return itemsize(dtype) == 8 ? Lanes::of64 : Lanes::of32; }

/// The bytes of each value, if so many lanes fill a register.
inline std::size_t lane_bytes(Lanes lanes) {
  switch (lanes) {
    case Lanes::of8: return 1;
    case Lanes::of16: return 2;
    case Lanes::of64: return 8;
    default: return 4;
  }
}

enum class Dialect : std::uint8_t { c, cuda };

/// The C that goes in front of a program's kernels: a prelude, then only what was asked for.
/// templates/README.md lists the functions.
class Support {
 public:
  explicit Support(Dialect dialect = Dialect::c) : dialect_(dialect) {}
  /// Bool is stored as uint8_t; float16 and bfloat16 as uint16_t.
  std::string type(DType dtype, Lanes lanes);
  /// What comparing two such values gives: signed integers as wide as `dtype`, or `int` for
  /// scalars.
  std::string mask_type(DType dtype, Lanes lanes);
  /// A C constant expression.
  static std::string lane_count(Lanes lanes);
  /// The C name of that instance, which is added with all that it needs. On float32 and float64, a
  /// name with no template is libm's function. Throws Error if there is no such function.
  std::string function(std::string_view name, DType dtype, Lanes lanes);
  /// The C name of a cast with the rules of runtime::convert, taking bool for uint8. Halves convert
  /// only to and from float32.
  std::string convert(DType from, DType to, Lanes lanes);
  /// The prelude and everything asked for, each definition before its first use.
  [[nodiscard]] std::string text() const;

 private:
  struct Instance;
  std::string define(const Instance& instance);
  std::string expand(std::string_view text, const Instance& instance);
  std::string placeholder(std::string_view word, const Instance& instance);

  Dialect dialect_;
  std::set<std::string, std::less<>> defined_;
  std::string definitions_;
  /// The C names that were given before, since every value of a kernel asks for some.
  std::map<std::pair<DType, Lanes>, std::string> vector_types_;
  std::map<std::pair<DType, Lanes>, std::map<std::string, std::string, std::less<>>> functions_;
};

}  // namespace croton::codegen
