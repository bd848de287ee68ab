#pragma once

// What each fuzz target defines, and what they share. Any exception that leaves one is a finding.

#include <cstdint>
#include <stdexcept>
#include <string_view>

#include "croton/error.hpp"

namespace croton::fuzz {

void try_input(std::string_view bytes);

inline void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// Whether `action` ran to its end. It may throw only a `Refusal`.
template <class Refusal = FormatError, class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

}  // namespace croton::fuzz
