#pragma once

// Conversions between Python's values and Croton's. A file adds a type by overloading `read`.

#include <functional>
#include <map>
#include <type_traits>

#include "croton/axes.hpp"
#include "croton/tensor.hpp"
#include "objects.hpp"

namespace croton {
enum class Disconnected : std::uint8_t;
struct Padding;
struct PerAxis;
}  // namespace croton

namespace croton::python {

template <class T>
using As = std::type_identity<T>;

/// A Python value, with what an error should say about it.
struct Argument {
  nb::handle value;
  const char* operation = "";
  /// The keyword, if there is one.
  const char* name = nullptr;

  template <class T>
  T as() const {
    return read(*this, As<T>{});
  }
  /// Another value, found within this one.
  Argument part(nb::handle inner) const { return {inner, operation, name}; }
  /// The items of any iterable but a string. Any other value is its own only item.
  nb::list items() const;
  bool is_text() const { return PyUnicode_Check(value.ptr()) != 0; }
  bool is_tensor() const { return kTensorClass.is_type_of(value); }
  /// Throws a DTypeError which says that the value is not `wanted`.
  [[noreturn]] void refuse(const char* wanted) const;
};

inline Argument read(const Argument& argument, As<Argument>) { return argument; }
bool read(const Argument& argument, As<bool>);
int read(const Argument& argument, As<int>);
std::int64_t read(const Argument& argument, As<std::int64_t>);
std::uint64_t read(const Argument& argument, As<std::uint64_t>);
double read(const Argument& argument, As<double>);
std::string read(const Argument& argument, As<std::string>);
DType read(const Argument& argument, As<DType>);
Size read(const Argument& argument, As<Size>);
Axes read(const Argument& argument, As<Axes>);
Disconnected read(const Argument& argument, As<Disconnected>);
Padding read(const Argument& argument, As<Padding>);
PerAxis read(const Argument& argument, As<PerAxis>);
/// Always a copy on the host, so that it may outlive the call.
Array read(const Argument& argument, As<Array>);
Tensor read(const Argument& argument, As<Tensor>);
Operand read(const Argument& argument, As<Operand>);

template <class T>
std::optional<T> read(const Argument& argument, As<std::optional<T>>) {
  if (argument.value.is_none()) return std::nullopt;
  return argument.as<T>();
}

template <class T>
std::vector<T> read(const Argument& argument, As<std::vector<T>>) {
  std::vector<T> values;
  for (const nb::handle item : argument.items()) values.push_back(argument.part(item).as<T>());
  return values;
}

template <class First, class Second>
std::pair<First, Second> read(const Argument& argument, As<std::pair<First, Second>>) {
  const nb::list items = argument.items();
  if (items.size() != 2) argument.refuse("a pair");
  return {argument.part(items[0]).as<First>(), argument.part(items[1]).as<Second>()};
}

template <class Value>
std::map<std::string, Value> read(const Argument& argument, As<std::map<std::string, Value>>) {
  if (!nb::hasattr(argument.value, "items")) argument.refuse("a dict");
  const nb::object items = argument.value.attr("items")();
  const auto pairs = argument.part(items).as<std::vector<std::pair<std::string, Value>>>();
  return {pairs.begin(), pairs.end()};
}

inline nb::object write(nb::object value) { return value; }
nb::object write(const std::string& text);
nb::object write(DType dtype);
/// An int if the size is static.
nb::object write(const Size& size);
/// A NumPy array on the same memory, or a croton.Array for bfloat16 and on a GPU.
nb::object write(const Array& array);
/// The same tensor gives the same object, for as long as that lives.
nb::object write(const Tensor& tensor);

template <class T>
  requires std::is_arithmetic_v<T>
nb::object write(T number) {
  return nb::cast(number);
}

template <class T>
nb::object write(const std::vector<T>& values);
template <class Value>
nb::object write(const std::map<std::string, Value>& named);

template <class... Values>
nb::object write_tuple(const Values&... values) {
  return nb::make_tuple(write(values)...);
}

template <class First, class Second>
nb::object write(const std::pair<First, Second>& pair) {
  return write_tuple(pair.first, pair.second);
}

template <class T>
nb::object write(const std::vector<T>& values) {
  nb::list list;
  for (const T& value : values) list.append(write(value));
  return list;
}

template <class Pairs>
nb::object write_dict(const Pairs& pairs) {
  nb::dict result;
  for (const auto& [name, value] : pairs) result[write(name)] = write(value);
  return result;
}

template <class Value>
nb::object write(const std::map<std::string, Value>& named) {
  return write_dict(named);
}

/// A struct of two to four tensors becomes a tuple.
template <class Result>
  requires std::is_aggregate_v<Result>
nb::object write(const Result& result) {
  if constexpr (sizeof(Result) == 2 * sizeof(Tensor)) {
    const auto& [a, b] = result;
    return write_tuple(a, b);
  } else if constexpr (sizeof(Result) == 3 * sizeof(Tensor)) {
    const auto& [a, b, c] = result;
    return write_tuple(a, b, c);
  } else {
    const auto& [a, b, c, d] = result;
    return write_tuple(a, b, c, d);
  }
}

/// Runs the user's code, whose operations then name their own lines.
nb::object call_back(nb::handle callable, const nb::object& arguments);

/// A callback, which must not outlive the call that received it.
template <class Result, class... Parameters>
auto read(const Argument& argument, As<std::function<Result(Parameters...)>>) {
  return std::function<Result(Parameters...)>([argument](Parameters... parameters) {
    const nb::object result = call_back(argument.value, write_tuple(parameters...));
    return argument.part(result).as<Result>();
  });
}

}  // namespace croton::python
