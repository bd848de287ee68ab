#pragma once

// Reading and changing how a statement's accesses depend on its loops.

#include "plan/plan.hpp"

namespace croton::passes {

/// For each axis of a statement, its position in terms of other loops.
using NestIndex = std::vector<Offset>;

/// Gets each place that a statement reads or writes. An index, which reads nothing, has buffer -1.
using Relocation = std::function<void(BufferId& buffer, Offset& offset)>;
Statement relocated(ExprPool& exprs, Statement statement, const Relocation& relocate);
/// With each expression that has an image replaced by it.
Statement substituted(ExprPool& exprs, Statement statement, IdMap<ExprId> images);
ExprId load_of(Plan& plan, BufferId buffer, const Offset& offset);
/// The same work, in a nest over `domain`.
///   before:  for i in 6:  y[i] = x[i]
///   after:   for a in 2, b in 3:  y[3a + b] = x[3a + b]        with the index {3a + b}
Statement reindexed(ExprPool& exprs, const Statement& statement, const NestIndex& index,
                    Shape domain);
Offset reindexed(const Offset& offset, const NestIndex& index);

/// Makes one axis of the last two shared ones, such as the lines and places of an image, if every
/// access walks on from one to the other. Blocks of rows may then cross lines.
bool merge_row_axes(ExprPool& exprs, Kernel& kernel);
/// Cuts the first axis of each stage into `parts`, as if a reshape had not merged them.
void split_first_axis(ExprPool& exprs, std::vector<Stage>& stages, const Shape& parts);

/// The position within `axes` of a domain, counted as if they were one.
Offset flat_position(const Shape& domain, const std::vector<int>& axes);
/// The loads among these expressions and all that they use.
std::vector<const Expr*> loads_in(const ExprPool& exprs, const std::vector<ExprId>& roots);
bool varies_along(const ExprPool& exprs, ExprId id, int axis);

/// A product's axes by their part in it. Rows belong to the left factor alone, and columns to the
/// right one.
struct ProductAxes {
  ProductAxes(const ExprPool& exprs, const Statement& product);

  ExprId left;
  ExprId right;
  std::vector<int> batch;
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<int> depth;
};

}  // namespace croton::passes
