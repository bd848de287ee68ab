#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

namespace croton {

/// One axis or a list of them, negative ones counting from the end. By default, every axis.
class Axes {
 public:
  Axes() = default;
  Axes(std::nullopt_t) {}
  Axes(int axis) : list_(std::vector<int>{axis}) {}
  Axes(std::initializer_list<int> axes) : list_(axes) {}
  Axes(std::vector<int> axes) : list_(std::move(axes)) {}

  /// Absent for every axis.
  const std::optional<std::vector<int>>& list() const { return list_; }

 private:
  std::optional<std::vector<int>> list_;
};

// Options that several functions share.

/// One axis, by default the first.
struct FirstAxis {
  int axis = 0;
};

/// One axis, by default the last.
struct LastAxis {
  int axis = -1;
};

/// One axis. Without it, the function works on the flattened tensor.
struct AxisOrFlat {
  std::optional<int> axis;
};

/// Any axes, by default all.
struct SomeAxes {
  Axes axis;
};

/// One diagonal of the matrices that two axes span. A positive offset lies above the main one.
struct DiagonalOptions {
  std::int64_t offset = 0;
  int axis1 = 0;
  int axis2 = 1;
};

}  // namespace croton
