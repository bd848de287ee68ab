#pragma once

// Turns integers that only a call knows into sizes.
//
//     n = ReduceMax(lengths)
//     zeros = ConstantOfShape(Concat(batch, n))     // [batch, ?]: only n is measured
//     steps = Range(0, n + 1, 1)                    // [? + 1]: nothing is measured again
//
// Every measured size needs room of its own, and Croton cannot tell that two of them are equal. So
// vectors are taken apart into scalars, and scalars that are computed alike are measured once.

#include "import/knowledge.hpp"

namespace croton::onnx {

class DataSizes {
 public:
  DataSizes(Knowledge& knowledge, NodeBudget& budget) : knowledge_(knowledge), budget_(budget) {}

  /// The elements of a tensor with a static shape. Each depends only on what it needs.
  Tensors scalars(const Tensor& x);

  // These take int64 scalars.

  /// The value, of any sign, if it is a number or an expression of sizes.
  std::optional<Size> known(const Tensor& count);
  /// A call fails if the value is negative, or above `most`. That may need one of the `effects`.
  Size exactly(const Tensor& count, const std::optional<Size>& most, Tensors& effects);
  /// For a value that is certain to lie between 0 and `most`. It is measured even if it is a long
  /// expression of sizes.
  Size within(const Tensor& count, const Size& most);
  /// The value, or 0 if it is negative.
  Size at_least_zero(const Tensor& count);

  /// What `make` gave when `operation` was first asked for on these operands.
  Tensor once(std::string_view operation, const Tensors& operands,
              const std::function<Tensor()>& make);

  /// Forgets what was made while it lived. A branch's measures must run only in that branch.
  class Body {
   public:
    explicit Body(DataSizes& sizes) : sizes_(sizes), kept_(sizes.order_.size()) {}
    Body(const Body&) = delete;
    Body& operator=(const Body&) = delete;
    ~Body();

   private:
    DataSizes& sizes_;
    std::size_t kept_;
  };

 private:
  using ScalarsOf = std::function<Tensors(const Tensor&)>;

  bool can_take_apart(const ir::Node& node);
  Tensors taken_apart(const ir::Node& node, const ScalarsOf& scalars_of);
  Tensors mapped(const ir::Node& node, const ScalarsOf& scalars_of);
  Tensors picked(const Tensor& x);
  Tensor as_scalar(const Size& size);
  /// The size that was measured for the scalar, or else the scalar.
  Tensor as_measured(const Tensor& scalar);
  std::optional<Size> value_of(const Tensor& scalar);

  Knowledge& knowledge_;
  NodeBudget& budget_;
  std::map<std::string, Tensor> made_;
  /// The keys of `made_`, oldest first.
  Names order_;
};

}  // namespace croton::onnx
