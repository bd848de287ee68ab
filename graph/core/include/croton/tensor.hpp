#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "croton/array.hpp"
#include "croton/error.hpp"
#include "croton/size.hpp"

namespace croton {

namespace ir {
struct Node;
struct Access;
}  // namespace ir

class Index;
class IndexedTensor;

/// A symbolic value. Tensors are immutable and cheap to copy.
class Tensor {
 public:
  Tensor() = default;

  /// False only for a default-constructed tensor.
  bool defined() const { return node_ != nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  /// The size of one axis; a negative one counts from the end.
  const Size& shape(int axis) const;
  int ndim() const { return static_cast<int>(shape().size()); }
  Size size() const;
  /// The name of an input or a shared value, else empty.
  const std::string& name() const;
  /// Whether both are the same symbolic value. `==` compares elements.
  bool is(const Tensor& other) const { return node_ == other.node_ && index_ == other.index_; }

  Tensor astype(DType dtype, Site site = Site::here()) const;

  /// NumPy's indexing, and updates such as `x.at(i).add(v)`. Both need croton/indexing.hpp.
  Tensor operator[](const Index& index) const;
  IndexedTensor at(const Index& index) const;

  /// A tensor has no value while the graph is built: choose with `where` or `cond`.
  explicit operator bool() const = delete;

 private:
  friend struct ir::Access;

  std::shared_ptr<const ir::Node> node_;
  int index_ = 0;
  bool weak_ = false;
};

using Tensors = std::vector<Tensor>;
/// Pairs of a tensor and what takes its place.
using TensorPairs = std::vector<std::pair<Tensor, Tensor>>;

/// What functions take: a tensor, array, size or number, with the line of the call.
/// Numbers and sizes are weak: they take the type of the tensor that they meet.
class Operand : public Tensor {
 public:
  Operand(Tensor tensor, Site site = Site::here()) : Tensor(std::move(tensor)), site_(site) {}
  Operand(const Array& array, Site site = Site::here());
  Operand(const Size& size, Site site = Site::here());
  template <class T>
    requires std::is_arithmetic_v<T> || ComplexNumber<T>
  Operand(T number, Site site = Site::here())
      : Operand(weak_number({dtype_of<T>(), {}, &number}), site) {}

  Site site() const { return site_; }

 private:
  static Tensor weak_number(ArrayView number);

  Site site_;
};

/// A tensor whose value lasts between calls, and which functions may update.
class Shared : public Tensor {
 public:
  /// Throws Error unless `tensor` came from `shared`.
  explicit Shared(const Tensor& tensor);

  Array get_value() const;
  /// Copies `value`, which must fit this shape and have a type that converts safely.
  void set_value(const Array& value) const;
};

/// An input of a function.
Tensor tensor(const std::string& name, const Shape& shape, DType dtype = float64,
              Site site = Site::here());
Tensor scalar(const std::string& name = "", DType dtype = float64, Site site = Site::here());
Tensor vector(const std::string& name = "", DType dtype = float64, Site site = Site::here());
Tensor matrix(const std::string& name = "", DType dtype = float64, Site site = Site::here());

/// A tensor that is not weak, holding a copy of `value`.
Tensor constant(const Operand& value, std::optional<DType> dtype = std::nullopt);
Shared shared(const Array& value, const std::string& name = "", Site site = Site::here());
/// One that can change its size along each axis for which `shape` has std::nullopt.
Shared shared(const Array& value, const std::string& name, const Shape& shape,
              Site site = Site::here());

}  // namespace croton
