#pragma once

#include "croton/derivatives.hpp"

/// Training in several processes, which mpirun or srun starts. Without them there is one rank.
/// All ranks must make the same collective calls in the same order, or the job ends.
namespace croton::distributed {

/// The first of these calls waits until every rank has made one.
int rank();
int size();
/// The rank among those on this machine.
int local_rank();

void barrier();

struct BroadcastOptions {
  int root = 0;
};
/// Gives these shared values, on every rank, the contents that they have on the root.
void broadcast(const Tensors& shared_values, BroadcastOptions options = {},
               Site site = Site::here());
/// The root's array. Those of the other ranks give only its type and shape.
Array broadcast(const Array& array, BroadcastOptions options = {}, Site site = Site::here());

enum class Reduction : std::uint8_t { sum, mean, max, min };

namespace detail {
inline constexpr std::int64_t kBucketBytes = 4 << 20;
}

struct ReduceOptions {
  Reduction op = Reduction::sum;
  /// Tensors of one type travel together, up to this size.
  std::int64_t bucket_bytes = detail::kBucketBytes;
};
/// Each element combined over all ranks, which all get the same bits. Derivatives are those of the
/// sum of all ranks' costs.
Tensor all_reduce(const Operand& x, ReduceOptions options = {});
Tensors all_reduce(const Tensors& xs, ReduceOptions options = {}, Site site = Site::here());

struct ParallelOptions {
  /// A scalar that says how much this rank counts, such as the size of its batch.
  std::optional<Operand> weight;
  std::int64_t bucket_bytes = detail::kBucketBytes;
};
/// This rank's loss, whose gradient with respect to `parameters` is the mean of all ranks'.
Tensor data_parallel(const Operand& loss, const Tensors& parameters,
                     const ParallelOptions& options = {});

}  // namespace croton::distributed
