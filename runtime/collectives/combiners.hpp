#pragma once

// How two ranks' elements are combined, where MPI's own way is not Croton's.

#include "collectives/collectives.hpp"
#include "collectives/open_mpi.hpp"

namespace croton::runtime {

/// Null for a sum of floats, which is left to MPI.
OpenMpi::Combiner* combiner_of(DType dtype, Combine combine);

}  // namespace croton::runtime
