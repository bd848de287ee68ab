// Where libFuzzer calls a target.

#include "target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t length) {
  croton::fuzz::try_input({bytes, length});
  return 0;
}
