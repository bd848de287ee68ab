#pragma once

#include "croton/derivatives.hpp"

namespace croton {

namespace ir {
struct UsersOperation;
}  // namespace ir

/// Needs either `c` or `callback`. The results must depend only on the inputs, since a function may
/// compute them more than once, or not at all.
struct OperationOptions {
  /// The type rule: gives tensors with the results' types and shapes, whose values are not used. By
  /// default there is one result, like the first input.
  TensorFunction results;
  /// The body of a C function, which threads may run at once. It has dense arrays in0, in1, ...,
  /// out0, ..., each with a shape and a size as in0_shape[0] and in0_size. T is in0's element.
  std::string c;
  /// Stands before that function, once.
  std::string c_header;
  /// Runs on the caller's thread, on arrays that last only until it returns. What it throws reaches
  /// the caller.
  std::function<std::vector<Array>(const std::vector<Array>&)> callback;
  GradientRule gradient;
};

/// An operation of the user's own, for the CPU. A saved function holds only its name, and loads
/// while an Operation of that name exists.
class Operation {
 public:
  /// The name must be a C identifier.
  Operation(const std::string& name, OperationOptions options, Site site = Site::here());

  Tensors operator()(const Tensors& inputs, Site site = Site::here()) const;

 private:
  std::shared_ptr<const ir::UsersOperation> record_;
};

}  // namespace croton
