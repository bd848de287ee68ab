#include "croton/control_flow.hpp"
#include "croton/reductions.hpp"
#include "random/samplers.hpp"
#include "special/approximation.hpp"

namespace croton::random {

Tensor first_accepted(const Noise& noise, const std::function<Tensor(const Noise&)>& propose) {
  return while_loop([](const Tensors& state) { return any(isnan(state[0])); },
                    [&](const Tensors& state) -> Tensors {
                      const Tensor& found = state[0];
                      const Tensor& round = state[1];
                      return {where(isnan(found), propose(noise.fork(round)), found), round + 1};
                    },
                    {ir::filled({float64, noise.shape()}, special::kNan), constant(0, uint64)})[0];
}

}  // namespace croton::random
