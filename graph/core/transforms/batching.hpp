#pragma once

#include "croton/derivatives.hpp"
#include "ir/primitive.hpp"

namespace croton::ir {

/// `fn` for every item of a batch. `fn` takes tensors of `types`; each of `arguments` has that
/// type, or one more axis in front. A result that is the same for all items gets the axis only on
/// request.
Tensors batch_call(const TensorFunction& fn, const Tensors& arguments,
                   const std::vector<Type>& types, const Size& size, bool batches_all_results);

}  // namespace croton::ir
