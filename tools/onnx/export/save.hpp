#pragma once

#include "croton/onnx.hpp"

namespace croton::onnx {

/// The whole model, without external data.
std::string exported_bytes(const Function& function, const SaveOptions& options);

}  // namespace croton::onnx
