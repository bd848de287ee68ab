#pragma once

#include "ir/primitive.hpp"

namespace croton::compiler {

/// How far rounding alone can move each output of a core graph. It interprets the graph a few more
/// times, with all arithmetic off by some units in the last place, and compares with `exact`.
std::vector<double> rounding_spread(const ir::Graph& graph, const ir::Arrays& inputs,
                                    const ir::SizeMap& sizes, const ir::Arrays& exact);

/// The largest finite magnitude.
double scale_of(const Array& array);
/// How far apart two elements are. Two NaNs are equal, and any other differences involving one are
/// infinite.
double distance(const Array& a, const Array& b, std::int64_t position);

}  // namespace croton::compiler
