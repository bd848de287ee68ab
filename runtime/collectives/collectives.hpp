#pragma once

// What all ranks do together. Each first tells the others what it is about to do, and the job ends
// with a message if they disagree, if one has left, or if one does not turn up in time.

#include <cstdint>

#include "collectives/launch.hpp"
#include "croton/array.hpp"

namespace croton::runtime {

/// Starts MPI on first use, unless this process is alone. Throws Error if that cannot be done.
Launch join_job();
/// The same numbers, for which it joins the job only if the environment leaves them in doubt.
Launch place_in_job();

/// Generated code holds these numbers, and those of DType.
enum class Combine : std::uint8_t { sum, max, min };

/// `to` and `from` must not overlap. `number` tells the all-reduces of one function apart. Never
/// throws, since generated code calls it.
void all_reduce(void* to, const void* from, std::int64_t count, int dtype, int combine,
                int number) noexcept;

/// Overwrites the elements with those of the rank `root`.
void broadcast(const Array& array, int root);
void barrier();

}  // namespace croton::runtime
