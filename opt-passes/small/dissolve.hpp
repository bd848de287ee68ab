#pragma once

#include "ir/rewrite.hpp"

namespace croton::passes {

/// More costly operations than this on scalars are better as a vector.
inline constexpr std::int64_t kMostCostly = 8;

/// Turns the small tensors of one body into scalars or, with `has_lanes`, into vectors along an
/// axis that the work leaves alone, such as a Jacobian's directions or a batch of stages.
///   before:  rotation @ cross(w, up)       for constants with zeros, and w of shape [100, 3]
///   after:   two vectors of 100, from four products
/// Gives nothing if that takes more than `budget` operations.
std::optional<ir::Graph> dissolve(const ir::Graph& body, bool has_lanes, std::int64_t budget);

/// For each axis of each tensor, through how many operations it goes on untouched.
ir::TensorMap<std::vector<int>> lives_of_axes(const std::vector<ir::NodePtr>& order);

/// Roughly, in operations on scalars or on vectors of four.
std::int64_t time_of(const ir::Graph& graph);

}  // namespace croton::passes
