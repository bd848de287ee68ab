#pragma once

// The code of a task that works on blocks: parts of a domain whose bounds are variables. Such a
// variable is a Size, so a block's statements are ordinary ones, and the usual loops are written.

#include "c/kernel.hpp"
#include "plan/indexing.hpp"

namespace croton::codegen {

/// A stretch of some axes, which are counted as if they were one.
struct Span {
  std::vector<int> axes;
  Size first;
  Size count;

  static Span whole(const Shape& domain, const std::vector<int>& axes) {
    return {axes, 0, ir::product(ir::picked(domain, axes))};
  }
};

/// The axes in stretches, each of which all the offsets walk as one axis.
std::vector<std::vector<int>> runs_of(const Shape& domain, const std::vector<int>& axes,
                                      const std::vector<const passes::Offset*>& offsets);
/// A row length for scratch memory: an odd number of cache lines, so that rows share no cache sets.
Size pitch_for(const Size& count, DType dtype);

class BlockWriter {
 public:
  explicit BlockWriter(Unit& unit);
  TaskCode finish();

  /// Defines a variable whose value lies between 0 and `bound`.
  Size variable(std::string_view name, const std::string& value, const Size& bound);
  /// Where each of the axes stands at a position among all of them. Other axes keep their loops.
  passes::NestIndex index_at(const Shape& domain, const std::vector<int>& axes,
                             const Size& position);
  /// Part `index` of `parts` nearly equal ones. All begin at multiples of `unit`.
  Span share_of(const Span& whole, const Size& index, const Size& parts, std::int64_t unit,
                const Size& most);
  /// Writes a loop over blocks of at most `most`, with what `body` writes inside it.
  void for_blocks(const Span& span, std::int64_t most,
                  const std::function<void(const Span&)>& body);

  /// A buffer of the worker's own.
  passes::BufferId scratch(DType dtype, const Size& elements);
  /// The address of room that only processors with vectors use. Small code keeps it on the stack.
  std::string vector_room(DType dtype, std::int64_t elements);
  std::string address(passes::BufferId buffer, const Size& offset = 0, bool is_written = false);

  /// Runs statements of one domain over these spans. They must not depend on any other axis.
  void write_loops(const std::vector<passes::Statement>& statements, std::vector<Span> spans);
  void write_loops(const passes::Kernel& kernel);

  Unit& unit;
  TaskCode code;

 private:
  std::string least_of(const Size& a, const Size& b);
  Size new_variable(std::string_view name, const Size& bound);
  void write_runs(const std::vector<passes::Statement>& statements, std::span<const Span> spans,
                  passes::NestIndex index, Shape domain);
  bool write_transposition(const passes::Kernel& kernel);

  std::optional<SizeNames::AsVariables> sizes_;
  std::string declarations_;
  int names_ = 0;
};

}  // namespace croton::codegen
