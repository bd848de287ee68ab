// Takes libFuzzer's place in other builds, and runs a target on each file that is named.

#include <cstdio>

#include "host/files.hpp"
#include "target.hpp"

int main(int count, char** paths) {
  namespace runtime = croton::runtime;
  for (int i = 1; i < count; ++i) {
    std::fprintf(stderr, "Running: %s\n", paths[i]);
    croton::fuzz::try_input(runtime::read_up_to(runtime::open_source(paths[i])));
  }
}
