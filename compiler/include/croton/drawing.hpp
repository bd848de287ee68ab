#pragma once

#include "croton/function.hpp"

namespace croton {

namespace compiler {
struct Diagram;
}

/// A picture of a graph. Inputs are at the top, and the bodies of loops and branches are boxes.
class Drawing {
 public:
  /// In Graphviz's language.
  std::string dot() const;
  /// Runs Graphviz's `dot`, and throws Error if that is not installed.
  std::string svg() const;
  /// One line per operation.
  std::string text() const;
  /// Writes the format that the path ends in: .dot, .svg or .txt.
  void save(const std::string& path, Site site = Site::here()) const;

 private:
  friend struct compiler::Diagram;
  explicit Drawing(std::shared_ptr<const compiler::Diagram> diagram)
      : diagram_(std::move(diagram)) {}

  std::shared_ptr<const compiler::Diagram> diagram_;
};

struct DrawOptions {
  /// Draws the graph after the passes, rather than as it was written.
  bool optimized = false;
};

Drawing draw(const Tensors& outputs, DrawOptions options = {}, Site site = Site::here());
Drawing draw(const Function& function, DrawOptions options = {}, Site site = Site::here());

}  // namespace croton
