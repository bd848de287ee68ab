#pragma once

#include "croton/creation.hpp"
#include "croton/data.hpp"
#include "croton/nn.hpp"
#include "croton/reductions.hpp"
#include "croton/solvers.hpp"

namespace croton::fuzz {

/// One of each thing that a checkpoint holds.
struct Training {
  Training() { solver.updates(sum(model(zeros({1, 2}, float32))), model.parameters()); }

  nn::Groups groups() { return {{"model", model}, {"solver", solver}, {"loader", loader}}; }

  nn::Linear model{2, 2};
  solvers::Adam solver{1e-3};
  data::Loader loader{{Array::zeros(int8, {5})}, 2, {.prefetch = 0}};
};

}  // namespace croton::fuzz
