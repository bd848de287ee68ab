#pragma once

// One line of the standard error that is written over again and again.

#include <unistd.h>

#include <cstdio>

#include "host/environment.hpp"

namespace croton::runtime {

inline bool has_status_line() {
  return isatty(STDERR_FILENO) != 0 && environment("TERM") != "dumb";
}

/// An empty text erases the line.
inline void show_status(const std::string& text) {
  if (has_status_line()) std::fprintf(stderr, "\r\x1b[K%s", text.c_str());
}

}  // namespace croton::runtime
