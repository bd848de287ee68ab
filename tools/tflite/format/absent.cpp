// Takes the place of reading.cpp and writing.cpp in a build without FlatBuffers.

#include "ir/origin.hpp"
#include "tflite/format/model.hpp"

namespace croton::tflite {

Model decode(std::string_view /*bytes*/) { ir::fail<Error>("{}", kUnavailable); }
std::string encode(const Model& /*model*/) { ir::fail<Error>("{}", kUnavailable); }
bool is_available() { return false; }

}  // namespace croton::tflite
