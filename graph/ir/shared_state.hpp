#pragma once

#include <shared_mutex>

#include "croton/array.hpp"

namespace croton::ir {

/// The storage of a shared value. Its address, type and shape never change.
struct SharedState {
  Array value;
  /// Calls that only read hold it together. Take several in order of address.
  std::shared_mutex mutex;
};

}  // namespace croton::ir
