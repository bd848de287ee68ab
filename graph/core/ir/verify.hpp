#pragma once

// What the rest of Croton takes for granted about a node, as far as counts, ranks and types show.

#include "ir/node.hpp"

namespace croton::saved {

/// Whether a node has the operands, attributes and results that its kind needs.
bool is_well_formed(const ir::Node& node);
/// The part of that for routines and composites.
bool library_call_fits(const ir::Node& node);

/// Sizes that are equal at run time need not be the same expression.
bool compatible(const Shape& a, const Shape& b);
bool compatible_type(const ir::Type& a, const ir::Type& b);
bool alike(const std::vector<ir::Type>& a, const std::vector<ir::Type>& b);

bool are_rising_axes(const std::vector<int>& axes, std::size_t rank);
bool has_type(const Array& array, const ir::Type& type);
/// Whether a contraction of this type may multiply with `op`, which may be null.
bool is_product(const ir::ScalarOp* op, DType dtype);

}  // namespace croton::saved
