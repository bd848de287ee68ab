#pragma once

#include "croton/drawing.hpp"
#include "function/pipeline.hpp"

namespace croton::compiler {

/// What a Drawing shows, in no format. Its texts hold no control characters.
struct Diagram {
  enum class Kind : std::uint8_t { input, constant, operation, output };
  struct Box {
    Kind kind = Kind::operation;
    /// "x", or "exp".
    std::string title;
    /// "float32[batch, 10]"
    std::string detail;
    /// "softmax at model.py:3"
    std::string lines;
    /// Earlier boxes.
    std::vector<int> inputs;
    int group = -1;
  };
  /// A body of a loop or a branch. Its boxes are consecutive, with those of the groups inside it.
  struct Group {
    std::string title;
    int parent = -1;
  };

  int add(Box box) {
    boxes.push_back(std::move(box));
    return static_cast<int>(boxes.size()) - 1;
  }
  /// For body number `body` of a loop or a branch.
  int add_group(const ir::Node& node, std::size_t body, int parent);
  Drawing finish() && { return Drawing(std::make_shared<const Diagram>(std::move(*this))); }

  std::vector<Box> boxes;
  std::vector<Group> groups;
};

/// One box per operation, as the user wrote them.
Diagram diagram_of(const ir::Definition& definition);
/// One box per kernel.
Diagram diagram_of(const ir::Program& program, const Plans& plans);

}  // namespace croton::compiler
