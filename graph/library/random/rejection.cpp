#include "croton/control_flow.hpp"
#include "croton/manipulation.hpp"
#include "croton/reductions.hpp"
#include "ir/coerce.hpp"
#include "ordering/compaction.hpp"
#include "random/samplers.hpp"
#include "special/approximation.hpp"

namespace croton::random {
namespace {

/// What has been found, and the number of the next round.
using Progress = Tensors;

/// Proposes for all elements, until at most `tolerated` are still NaN.
Progress propose_until(const Size& tolerated, const Progress& start, const Noise& noise,
                       const Tensors& parameters, const Sampler& propose) {
  const auto is_unfinished = [&](const Progress& progress) {
    return count_nonzero(isnan(progress[0])) > tolerated;
  };
  const auto step = [&](const Progress& progress) -> Progress {
    const Tensor& found = progress[0];
    const Tensor& round = progress[1];
    return {where(isnan(found), propose(noise.fork(round), parameters), found), round + 1};
  };
  return while_loop(is_unfinished, step, start);
}

}  // namespace

Tensor first_accepted(const Noise& noise, const Tensors& parameters, const Sampler& propose) {
  constexpr std::int64_t kMostForOneLoop = 16384;
  const Size size = ir::product(noise.shape());
  const Progress start{ir::filled({float64, noise.shape()}, special::kNan), constant(0, uint64)};
  if (ir::provably_nonnegative(kMostForOneLoop - size))
    return propose_until(0, start, noise, parameters, propose)[0];

  // Once few elements remain, later rounds work on those alone. They get the same noise as before.
  const Size few = size / 16;
  const Progress most = propose_until(few, start, noise, parameters, propose);
  const Tensor found = ravel(most[0]);
  const Tensor missing = routines::true_positions(isnan(found), few);
  Tensors own = parameters;
  for (Tensor& parameter : own) {
    parameter = parameter.size() == 1
                    ? ir::reshape(parameter, {})
                    : ir::gather(ravel(ir::stretch(parameter, noise.shape())), {missing});
  }
  const Progress rest =
      propose_until(0, {ir::gather(found, {missing}), most[1]}, noise.at(missing), own, propose);
  return ir::reshape(ir::scatter(found, rest[0], {missing}), noise.shape());
}

}  // namespace croton::random
