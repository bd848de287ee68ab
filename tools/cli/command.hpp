#pragma once

#include <string>
#include <vector>

namespace croton::cli {

/// Runs the `croton` command on the words after its name, and gives its exit status.
int run_command(std::vector<std::string> words);

}  // namespace croton::cli
