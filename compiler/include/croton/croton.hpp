#pragma once

// All of Croton.

#include "croton/activations.hpp"
#include "croton/array.hpp"
#include "croton/axes.hpp"
#include "croton/cache.hpp"
#include "croton/control_flow.hpp"
#include "croton/convolution.hpp"
#include "croton/creation.hpp"
#include "croton/cudnn.hpp"
#include "croton/debugging.hpp"
#include "croton/derivatives.hpp"
#include "croton/distributed.hpp"
#include "croton/drawing.hpp"
#include "croton/dtype.hpp"
#include "croton/elementwise.hpp"
#include "croton/error.hpp"
#include "croton/fft.hpp"
#include "croton/function.hpp"
#include "croton/higher_functions.hpp"
#include "croton/indexing.hpp"
#include "croton/linalg.hpp"
#include "croton/manipulation.hpp"
#include "croton/nn.hpp"
#include "croton/numerical.hpp"
#include "croton/operation.hpp"
#include "croton/operators.hpp"
#include "croton/ordering.hpp"
#include "croton/pooling.hpp"
#include "croton/products.hpp"
#include "croton/quantization.hpp"
#include "croton/quantizer.hpp"
#include "croton/random.hpp"
#include "croton/reductions.hpp"
#include "croton/resampling.hpp"
#include "croton/size.hpp"
#include "croton/solvers.hpp"
#include "croton/sparse.hpp"
#include "croton/special.hpp"
#include "croton/spectral.hpp"
#include "croton/tensor.hpp"
#include "croton/transforms.hpp"
#include "croton/type_info.hpp"

// These belong to tools/, which the folders before it cannot see.
#if __has_include("croton/data.hpp")
#include "croton/data.hpp"
#endif
#if __has_include("croton/onnx.hpp")
#include "croton/onnx.hpp"
#endif
#if __has_include("croton/tflite.hpp")
#include "croton/tflite.hpp"
#endif
