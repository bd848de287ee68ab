#pragma once

#include "ir/node.hpp"
#include "sparse/bands.hpp"

namespace croton::sparse {

/// For each element of the one output of a linear graph, the columns that can reach it, ascending.
/// `columns` has an int64 array for each input, with the column of each of its elements.
std::vector<Integers> columns_reaching(const ir::Graph& linear, const std::vector<Array>& columns);

/// The value of core nodes on constants.
Array value_now(const Tensor& x);
/// 0, 1, 2 and so on, as int64 of a static shape.
Tensor positions(const Shape& shape);
/// A node that only moves elements, on int64 inputs.
Tensor on_integers(const ir::Node& node, const Tensors& inputs);

}  // namespace croton::sparse
