#pragma once

#include "ir/node.hpp"

namespace croton::passes {

/// The tensor whose elements a chain of views shows. Unlike ir::peel, it stops at a gather or an
/// effect.
inline const Tensor& below_views(const Tensor& tensor) {
  const Tensor* base = &tensor;
  while (ir::is_view(ir::op_of(*base))) base = ir::node_of(*base).inputs.data();
  return *base;
}

}  // namespace croton::passes
