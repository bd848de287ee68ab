// Takes the place of protobuf.cpp in a build without protobuf.

#include "format/model.hpp"
#include "ir/origin.hpp"

namespace croton::onnx {

Model decode(const runtime::Source& /*source*/, const std::optional<std::string>& /*path*/,
             const Allowance& /*allowance*/) {
  ir::fail<Error>("{}", kUnavailable);
}

std::string encode(const Model& /*model*/) { ir::fail<Error>("{}", kUnavailable); }

bool is_available() { return false; }

}  // namespace croton::onnx
