#pragma once

#include "croton/tflite.hpp"

namespace croton::tflite {

std::string exported_bytes(const Function& function, const SaveOptions& options);

}  // namespace croton::tflite
