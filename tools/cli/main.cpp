#include "command.hpp"

int main(int count, char** words) {
  return croton::cli::run_command({words + (count > 0 ? 1 : 0), words + count});
}
