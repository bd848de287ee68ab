#pragma once

// A primitive's own attributes: a small struct, such as Loop, behind one shared pointer.
//
//   struct Sliding {
//     int axis;
//     std::int64_t stride;
//     void list(auto& each) { each.axis(axis), each(stride); }
//   };
//
// `list` names the members in the order of the saved format. From it come the flat Fields, with
// which code that knows nothing of the primitive compares, saves and resizes its nodes.

#include <memory>
#include <optional>
#include <string>

#include "croton/array.hpp"
#include "croton/size.hpp"

namespace croton::ir {

/// Where each type of member goes.
struct Fields {
  /// A std::vector<int>, or an int that is listed by `each.axis`.
  std::vector<int> axes;
  /// Any other integer, bool or enum.
  std::vector<std::int64_t> integers;
  std::vector<Size> sizes;
  std::string name;
  /// An Array, or a double.
  Array value;

  bool operator==(const Fields& other) const;
  bool has_value() const { return value.size() > 0 || value.ndim() > 0; }
};

class FieldWriter {
 public:
  void operator()(auto&... members) { (put(members), ...); }
  void axis(int axis) { fields.axes.push_back(axis); }

  Fields fields;

 private:
  void put(const std::vector<int>& axes) { fields.axes = axes; }
  void put(const Size& size) { fields.sizes.push_back(size); }
  void put(const std::string& name) { fields.name = name; }
  void put(const Array& value) { fields.value = value; }
  void put(double value) { fields.value = Array::scalar(value); }
  template <class Item>
    requires(!std::is_same_v<Item, int>)
  void put(std::vector<Item>& items) {
    for (Item& item : items) put(item);
  }
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void put(Number number) {
    fields.integers.push_back(static_cast<std::int64_t>(number));
  }
  template <class Struct>
    requires requires(Struct& inner, FieldWriter& each) { inner.list(each); }
  void put(Struct& inner) {
    inner.list(*this);
  }
};

/// Takes what it can. Whether that was right shows when the struct is written out again.
class FieldReader {
 public:
  explicit FieldReader(const Fields& fields) : fields_(fields) {}

  void operator()(auto&... members) { (take(members), ...); }
  void axis(int& axis) { axis = fields_.axes.empty() ? 0 : fields_.axes[0]; }

 private:
  void take(std::vector<int>& axes) { axes = fields_.axes; }
  void take(Size& size) { size = sizes_ < fields_.sizes.size() ? fields_.sizes[sizes_++] : 0; }
  void take(std::string& name) { name = fields_.name; }
  void take(Array& value) { value = fields_.value; }
  void take(double& value);
  void take(std::vector<std::int64_t>& rest) {
    while (integers_ < fields_.integers.size()) take(rest.emplace_back());
  }
  /// Sizes, or structs that have some.
  template <class Item>
  void take(std::vector<Item>& rest) {
    while (sizes_ < fields_.sizes.size()) take(rest.emplace_back());
  }
  template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void take(Number& number) {
    number = static_cast<Number>(integers_ < fields_.integers.size() ? fields_.integers[integers_++]
                                                                     : 0);
  }
  template <class Struct>
    requires requires(Struct& inner, FieldReader& each) { inner.list(each); }
  void take(Struct& inner) {
    inner.list(*this);
  }

  const Fields& fields_;
  std::size_t integers_ = 0;
  std::size_t sizes_ = 0;
};

class Typed {
 public:
  using Reader = Typed (*)(const Fields&);

  Typed() = default;
  template <class Struct>
    requires requires(Struct& members, FieldWriter& each) { members.list(each); }
  Typed(Struct members) {
    FieldWriter writer;
    members.list(writer);
    held_ = std::make_shared<const Holding<Struct>>(
        Holding<Struct>{{&read<Struct>, std::move(writer.fields)}, std::move(members)});
  }

  template <class Struct>
  static Typed read(const Fields& fields) {
    Struct members{};
    FieldReader reader(fields);
    members.list(reader);
    return members;
  }

  /// Throws if the attributes are of another type.
  template <class Struct>
  const Struct& get() const {
    if (!held_ || held_->reader != &read<Struct>) fail_other_type();
    return static_cast<const Holding<Struct>&>(*held_).members;
  }

  const Fields& fields() const { return held_ ? held_->fields : no_fields(); }
  /// The same type of struct, from edited fields.
  Typed with(const Fields& fields) const { return held_ ? held_->reader(fields) : Typed(); }

  bool operator==(const Typed& other) const {
    return held_ == other.held_ || fields() == other.fields();
  }

 private:
  struct Held {
    Reader reader;
    Fields fields;
  };
  template <class Struct>
  struct Holding : Held {
    Struct members;
  };

  [[noreturn]] static void fail_other_type();
  static const Fields& no_fields();

  std::shared_ptr<const Held> held_;
};

}  // namespace croton::ir
