#pragma once

#include "ir/primitive.hpp"

namespace croton::compiler {

/// The tests of Mode::check.
class Checker {
 public:
  /// Watches the interpreter for the first node that makes a NaN out of none.
  void operator()(const ir::Node& node, const ir::Arrays& inputs, const ir::Arrays& results);
  /// Throws, naming that node, if a NaN reached the results.
  void refuse_new_nan(const ir::Arrays& results) const;
  /// Throws unless the elements at `compiled` are `expected`, to rounding.
  static void compare(const Tensor& output, const Array& expected, void* compiled);

 private:
  std::optional<ir::Origin> first_nan_;
};

}  // namespace croton::compiler
