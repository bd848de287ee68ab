#pragma once

#include "cpu/product_schedule.hpp"

namespace croton::codegen {

/// Writes a product and its epilogue: it stages the operands that the matrix unit cannot read where
/// they are, calls the unit, and runs the epilogue on the finished tile.
class ProductWriter {
 public:
  ProductWriter(BlockWriter& block, passes::Statement product,
                std::vector<passes::Statement> epilogue = {});

  const ProductSchedule& schedule() const { return schedule_; }
  /// Adds to what the product's buffer holds, if `condition` is true in C.
  void accumulate_if(std::string condition) { accumulates_ = std::move(condition); }
  /// Writes code that packs all of b if `condition` holds, for calls that follow. Gives the name of
  /// the result, or nothing if that would not help.
  std::string pack_ahead(const std::string& condition);
  void use_packed(std::string name) { packed_ = std::move(name); }

  void write_block(const Size& item, const Span& rows, const Span& columns);
  /// All blocks, one after another.
  void write_all();

 private:
  struct Place {
    passes::BufferId buffer;
    passes::Offset offset;
  };

  /// Where the elements of `a` lie, as the unit takes it.
  struct Rows {
    std::vector<std::string> extents;
    std::vector<std::string> places;
    Size step;
  };

  Place new_block(const Span& outer, const Span& inner, DType dtype);
  passes::ExprId load(const Place& place);
  Place copy(passes::ExprId value, const Span& outer, const Span& inner,
             bool is_transposed = false);
  Place locate(const ProductSchedule::Operand& operand, const passes::NestIndex& index,
               const Span& outer, const Span& inner);
  std::string list_offsets(const passes::Offset& offset, const Span& span);
  std::string describe_b(const Place& b, const Span& depth, const Span& columns);
  Rows describe_a(const Place& a, const Span& rows, const Span& columns, const Span& depth);
  std::vector<std::string> narrow_b_and_room(const Place& b, const Span& rows, const Span& columns,
                                             const Span& depth);
  Size first_panel(const Span& columns);
  void multiply(const Place& a, const Place& b, const Place& c, const Span& rows,
                const Span& columns, const Span& depth, const std::string& adds);
  void write_epilogue(const passes::NestIndex& index, Place sums, const Span& rows,
                      const Span& columns);
  std::string support(const char* name, Lanes lanes = Lanes::one);

  BlockWriter& block_;
  Unit& unit_;
  passes::Statement product_;
  std::vector<passes::Statement> epilogue_;
  ProductSchedule schedule_;
  DType dtype_;
  std::string accumulates_;
  std::string packed_;
};

/// A kernel of Kernel::Blocks::tiles, and one of Kernel::Blocks::rows.
TaskCode write_tiles(Unit& unit, const passes::Kernel& kernel);
TaskCode write_row_blocks(Unit& unit, const passes::Kernel& kernel);

/// How the rows and columns of each item are shared among tasks.
struct Cut {
  Size items = 1;
  Span rows;
  Span columns;
  std::int64_t most_rows = 0;
  std::int64_t most_columns = 0;
  std::int64_t row_unit = 2;
  /// The multiplications for each row and column.
  Size depth;
  /// How much dearer an element of b is than one of a, to read once more.
  double b_cost = 1;
};
struct Share {
  Size item;
  Span rows;
  Span columns;
};
/// Sets the number of tasks, and gives the task's own part.
Share write_cut(BlockWriter& block, const Cut& cut);

}  // namespace croton::codegen
