#pragma once

#include <map>
#include <unordered_map>

#include "ir/primitive.hpp"

namespace croton::compiler {

/// Watches the interpreter, to find the operation that made a NaN which reached the results. Each
/// NaN carries the number of its maker in its payload, through indexing, loops and arithmetic. So
/// one that `where` discards is never blamed, and neither is one that the user gave.
class NanTracer {
 public:
  /// The arguments to interpret.
  static ir::Arrays as_given(ir::Arrays arrays);

  void operator()(const ir::Node& node, const ir::Arrays& inputs, ir::Arrays& results);
  /// Throws, naming the earliest maker of any NaN in the results.
  void refuse_new_nan(const ir::Arrays& results) const;

 private:
  /// 0 for a NaN that is new, then kGiven, then the makers in the order of their first NaN.
  using Tag = std::uint32_t;
  struct Maker {
    ir::Origin origin;
    std::string detail;
    bool is_constant = false;
  };
  /// One call in the user's program, or its derivative.
  using Call = std::tuple<const char*, int, const char*, bool>;

  static Call call_of(const ir::Origin& origin);
  /// Nothing for a number.
  std::optional<Tag> tag_at(const Array& array, std::int64_t position) const;
  Tag blame(const ir::Node& node, const ir::Arrays& inputs, const Array& result,
            std::int64_t position);
  Tag first_tag(const ir::Arrays& arrays) const;
  /// Where an infinity among the node's operands began, or null. Most NaNs are made of one.
  const ir::Origin* source_of_infinity(const ir::Node& node, const ir::Arrays& inputs) const;

  std::vector<Maker> makers_;
  /// Each new NaN has a maker of its own, up to a limit. Then those of a node share one.
  std::unordered_map<const ir::Node*, Tag> shared_tags_;
  /// For the node that has just run: where an infinity among its operands began, or null.
  const ir::Origin* infinity_ = nullptr;
  std::unordered_map<const ir::Node*, const ir::Origin*> infinities_;
  /// A NaN that each call has taken in from another.
  std::map<Call, Tag> taken_in_;
  /// Halves have no room for a tag, so their NaNs count as the last one that became a half.
  Tag in_halves_ = 1;
};

}  // namespace croton::compiler
