#pragma once

#include "c/matrix_product.hpp"

namespace croton::codegen {

/// The order of the operands that is faster in the support code's matrix kernel.
MatrixProduct faster_order(const MatrixProduct& product);
/// What each worker needs for it.
Size scratch_bytes(const MatrixProduct& product, DType dtype);

}  // namespace croton::codegen
