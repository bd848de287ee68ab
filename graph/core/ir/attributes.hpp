#pragma once

// The attributes of the core's primitives. ir/node.hpp says which has which.

#include "ir/typed.hpp"

namespace croton::ir {

struct SharedState;

struct Named {
  std::string name;
  void list(auto& each) { each(name); }
};

struct Constant {
  Array value;
  void list(auto& each) { each(value); }
};

struct Storage {
  std::string name;
  std::shared_ptr<SharedState> state;
  void list(auto& each) { each(name); }
};

struct OneSize {
  Size size;
  void list(auto& each) { each(size); }
};

struct OneAxis {
  int axis = 0;
  void list(auto& each) { each.axis(axis); }
};

struct AxisList {
  std::vector<int> axes;
  void list(auto& each) { each(axes); }
};

/// A Region without its shape, which the node's types give.
struct Spacing {
  std::vector<Size> starts;
  std::vector<std::int64_t> steps;
  void list(auto& each) { each(starts, steps); }
};

/// A Window without its count and length, likewise.
struct Sliding {
  int axis = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  void list(auto& each) { each.axis(axis), each(stride, dilation); }
};

/// The layout of a scan. Its inputs are carries, sequences and captured values; its results are
/// carries and stacked outputs. The body has the same, with rows in place of stacks.
struct Loop {
  int carries = 0;
  int sequences = 0;
  bool reverse = false;
  Size length;
  void list(auto& each) { each(carries, sequences, reverse, length); }

  int first_captured() const { return carries + sequences; }
};

/// How many of the first inputs are the node's results too.
struct Passing {
  std::int64_t count = 0;
  void list(auto& each) { each(count); }
};

/// A place in the order in which things were written.
struct Turn {
  std::int64_t number = 0;
  void list(auto& each) { each(number); }
};

/// Saved files rely on these numbers.
enum class Relation : std::uint8_t { equal = 0, at_most = 1 };

struct Requirement {
  Size left;
  Relation relation = Relation::equal;
  Size right;
  std::string message;
  void list(auto& each) { each(left, relation, right, message); }
};

struct Assertion {
  std::string message;
  void list(auto& each) { each(message); }
};

struct Printing {
  /// The start of the line, up to the shape.
  std::string label;
  /// Orders it among the other prints. A closed program numbers it as it does failures.
  std::int64_t turn = 0;
  void list(auto& each) { each(label, turn); }
};

}  // namespace croton::ir
