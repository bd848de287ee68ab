#pragma once

// How a product meets the matrix unit, which broadcasts the elements of an operand `a` and loads
// vectors along the columns of an operand `b`.

#include "cpu/block.hpp"

namespace croton::codegen {

struct ProductSchedule {
  struct Operand {
    passes::ExprId value = -1;
    /// Where it lies or, if it is computed, where its most varied source does.
    passes::Offset offset;
    bool is_computed = false;
    /// Whether each block of it is first written to scratch memory.
    bool is_staged = false;
  };

  /// `epilogue` shares the axes of the result, and may be empty.
  ProductSchedule(const passes::Plan& plan, const passes::Statement& product,
                  const std::vector<passes::Statement>& epilogue);

  Span whole(const std::vector<int>& axes) const { return Span::whole(domain, axes); }
  /// The stride of the axes as one, if the offset walks them so.
  std::optional<Size> stride_over(const std::vector<int>& axes, const passes::Offset& offset) const;
  /// How many consecutive elements the offset reaches along the innermost axes, or 0.
  std::int64_t unit_run(const std::vector<int>& axes, const passes::Offset& offset) const;

  Shape domain;
  Operand a;
  Operand b;
  /// Each group is in the order in which it is walked.
  std::vector<int> batch;
  std::vector<int> rows;
  std::vector<int> columns;
  /// The unit is called for each position along `outer_depth`, and sums over `depth`.
  std::vector<int> outer_depth;
  std::vector<int> depth;
  /// Where the kernel's main result goes.
  passes::Offset stored;
  /// Whether the operands are narrower than the sums. The unit then copies each block of `a`.
  bool is_narrow = false;
  /// Whether the sums go to a tile of scratch memory, and not straight to the product's buffer.
  bool has_tile = false;
  /// Whether the unit copies each strip of b before it uses it, or at least the last.
  bool packs_b = false;
  bool packs_edge = false;

  /// The limits of a block.
  std::int64_t most_rows = 0;
  std::int64_t most_columns = 0;
  std::int64_t most_depth = 0;
  /// The cycles that an element of each operand costs, in each block that reads it.
  double a_cost = 0;
  double b_cost = 0;

 private:
  void arrange(const passes::Plan& plan, const passes::Statement& product);
  void choose_depth();
  bool b_fits(const std::vector<int>& steps) const;
  double copy_cost(const passes::Offset& from, const std::vector<int>& along,
                   const std::vector<int>& across) const;
  double cost() const;

  std::int64_t element_bytes_ = 0;
  bool is_in_panels_ = false;
};

}  // namespace croton::codegen
