#pragma once

// Layers, and what goes with them. Names and layouts of parameters are PyTorch's.

#include "croton/nn/attention.hpp"
#include "croton/nn/autocast.hpp"
#include "croton/nn/checkpoints.hpp"
#include "croton/nn/init.hpp"
#include "croton/nn/layers.hpp"
#include "croton/nn/losses.hpp"
#include "croton/nn/module.hpp"
#include "croton/nn/normalization.hpp"
#include "croton/nn/recurrent.hpp"
