#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace croton {

class Tensor;

namespace ir {
struct Polynomial;
}

/// The length of an axis: a number, or an integer expression over sizes known only at run time.
class Size {
 public:
  Size() = default;
  template <std::integral T>
  Size(T value) : constant_(static_cast<std::int64_t>(value)) {}
  /// A run-time size. Equal names are equal sizes.
  Size(const std::string& name);
  Size(const char* name) : Size(std::string(name)) {}
  /// A run-time size of its own, like None in Python.
  Size(std::nullopt_t);
  /// The value of a scalar integer tensor. A call raises ShapeError if that is negative, unless it
  /// only bounds a slice or a range.
  explicit Size(const Tensor& count);

  bool is_static() const { return terms_ == nullptr; }
  /// Throws ShapeError unless the size is static.
  std::int64_t value() const;
  std::string text() const;

  /// Whether the expressions are the same. Others may still be equal at run time.
  friend bool operator==(const Size& a, const Size& b);
  friend Size operator+(const Size& a, const Size& b);
  friend Size operator*(const Size& a, const Size& b);
  /// Rounds down.
  friend Size operator/(const Size& a, const Size& b);
  friend Size operator-(const Size& a) { return a * -1; }
  friend Size operator-(const Size& a, const Size& b) { return a + -b; }
  friend Size operator%(const Size& a, const Size& b) { return a - a / b * b; }
  friend Size maximum(const Size& a, const Size& b);
  friend Size minimum(const Size& a, const Size& b) { return a + b - maximum(a, b); }

 private:
  friend struct ir::Polynomial;

  std::int64_t constant_ = 0;
  std::shared_ptr<const ir::Polynomial> terms_;
};

using Shape = std::vector<Size>;

}  // namespace croton
