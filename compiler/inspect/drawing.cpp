// The formats of a diagram.

#include <fmt/format.h>

#include "function/callable.hpp"
#include "host/files.hpp"
#include "host/process.hpp"
#include "inspect/buffer_names.hpp"
#include "inspect/diagram.hpp"
#include "ir/rewrite.hpp"

namespace croton {
namespace {

using compiler::Diagram;

/// In the order of Diagram::Kind.
constexpr const char* kStyles[] = {R"(fillcolor="#d9ead3")", R"(fillcolor="#f3f3f3", penwidth=0)",
                                   R"(fillcolor="#ffffff")", R"(fillcolor="#cfe2f3")"};

/// One line of a label, which Graphviz shows as it is. A long one is wrapped at spaces, then cut.
std::string label_line(std::string_view text) {
  constexpr std::size_t kWidth = 48;
  constexpr std::size_t kLongest = 400;
  std::string line;
  std::size_t column = 0;
  for (const char letter : text) {
    const bool starts_character = (static_cast<unsigned char>(letter) & 0xc0U) != 0x80U;
    if (line.size() >= kLongest && starts_character) return line + "...";
    if (++column > kWidth && letter == ' ') {
      line += "\\n";
      column = 0;
      continue;
    }
    if (letter == '"' || letter == '\\') line += '\\';
    line += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return line;
}

/// The group and those around it, outermost first.
std::vector<int> path_to(const Diagram& diagram, int group) {
  std::vector<int> path;
  for (; group >= 0; group = diagram.groups[group].parent) path.insert(path.begin(), group);
  return path;
}

/// Visits the boxes in order, each with its depth. A group is entered before its first box.
void walk(const Diagram& diagram, const std::function<void(int group, std::size_t depth)>& enter,
          const std::function<void(std::size_t box, std::size_t depth)>& visit,
          const std::function<void()>& leave) {
  std::vector<int> open;
  for (std::size_t box = 0; box <= diagram.boxes.size(); ++box) {
    const bool is_end = box == diagram.boxes.size();
    const std::vector<int> path = path_to(diagram, is_end ? -1 : diagram.boxes[box].group);
    const std::size_t shared = std::ranges::mismatch(open, path).in1 - open.begin();
    for (std::size_t depth = shared; depth < open.size(); ++depth) leave();
    for (std::size_t depth = shared; depth < path.size(); ++depth) enter(path[depth], depth);
    open = path;
    if (!is_end) visit(box, path.size());
  }
}

/// The inputs, and one more for each size that the outputs use without its tensor.
Tensors with_free_sizes(Tensors inputs, const Tensors& outputs) {
  std::set<ir::Symbol> known;
  const auto note = [&](const Shape& sizes, bool is_given) {
    ir::for_each_symbol(sizes, [&](const ir::Symbol& symbol) {
      if (!symbol.bound && !symbol.is_room && known.insert(symbol).second && !is_given)
        inputs.push_back(ir::placeholder({bool_, {ir::size_of(symbol)}}));
    });
  };
  for (const Tensor& input : inputs) note(input.shape(), true);
  ir::for_each_node({.outputs = outputs}, [&](const ir::NodePtr& node) {
    note(ir::sizes_of(*node), false);
    for (const ir::Type& type : node->types) note(type.shape, false);
  });
  return inputs;
}

}  // namespace

int Diagram::add_group(const ir::Node& node, std::size_t body, int parent) {
  const char* title = "each step";
  if (node.op == ir::Op::cond) title = body == 0 ? "if true" : "if false";
  if (node.op == ir::Op::while_loop && body == 0) title = "test";
  groups.push_back({title, parent});
  return static_cast<int>(groups.size()) - 1;
}

std::string Drawing::dot() const {
  std::string nodes;
  std::string edges;
  walk(
      *diagram_,
      [&](int group, std::size_t /*depth*/) {
        nodes += fmt::format("subgraph cluster{} {{\nlabel=\"{}\"\n", group,
                             diagram_->groups[group].title);
      },
      [&](std::size_t number, std::size_t /*depth*/) {
        const Diagram::Box& box = diagram_->boxes[number];
        std::string label = label_line(box.title);
        for (const std::string& more : {box.detail, box.lines}) {
          if (!more.empty()) label += "\\n" + label_line(more);
        }
        nodes += fmt::format("n{} [label=\"{}\", {}]\n", number, label,
                             kStyles[static_cast<int>(box.kind)]);
        for (const int input : box.inputs) edges += fmt::format("n{} -> n{}\n", input, number);
      },
      [&] { nodes += "}\n"; });
  return codegen::indented(R"(digraph croton {
graph [fontname="Helvetica", fontsize=10, labeljust=l, style=dashed, ranksep=0.3]
node [fontname="Helvetica", fontsize=10, shape=box, style="rounded,filled", height=0.25]
edge [arrowsize=0.6, color="#666666"]
)" + nodes + edges + "}\n");
}

std::string Drawing::svg() const {
  const std::optional<std::string> graphviz = runtime::find_program("dot");
  if (!graphviz) {
    throw Error(
        "SVG needs Graphviz's program `dot`: install it (on Debian: apt install graphviz). "
        "dot() and text() need nothing");
  }
  const runtime::Scratch scratch;
  const std::string output = scratch.file("graph.svg");
  return scratch.run({*graphviz, "-Tsvg", "-o", output, scratch.write("graph.dot", dot())}, output);
}

std::string Drawing::text() const {
  std::string text;
  walk(
      *diagram_,
      [&](int group, std::size_t depth) {
        text += fmt::format("{:{}}{}:\n", "", 2 * depth, diagram_->groups[group].title);
      },
      [&](std::size_t number, std::size_t depth) {
        const Diagram::Box& box = diagram_->boxes[number];
        text += fmt::format("{:{}}%{} = {}", "", 2 * depth, number, box.title);
        if (!box.inputs.empty()) text += fmt::format("(%{})", fmt::join(box.inputs, ", %"));
        if (!box.detail.empty()) text += ": " + box.detail;
        text += box.lines.empty() ? "\n" : "  # " + box.lines + "\n";
      },
      [] {});
  return text;
}

void Drawing::save(const std::string& path, Site site) const {
  const ir::PublicCall call("save", site);
  if (path.ends_with(".dot")) return runtime::write_atomically(path, dot());
  if (path.ends_with(".svg")) return runtime::write_atomically(path, svg());
  if (path.ends_with(".txt")) return runtime::write_atomically(path, text());
  ir::fail<Error>("the name '{}' must end in .dot, .svg or .txt", path);
}

Drawing draw(const Function& function, DrawOptions options, Site site) {
  const ir::PublicCall call("draw", site);
  const compiler::Callable& callable = compiler::Access::callable(function);
  if (!options.optimized) return compiler::diagram_of(callable.definition).finish();
  const ir::Program program = compiler::with_named_sizes(callable.program);
  return diagram_of(program, compiler::plans_for(program, callable.options)).finish();
}

Drawing draw(const Tensors& outputs, DrawOptions options, Site site) {
  const ir::PublicCall call("draw", site);
  Tensors inputs;
  for (const ir::NodePtr& node : ir::topological_order(outputs)) {
    if (node->op == ir::Op::input) inputs.push_back(ir::output_of(node));
  }
  if (options.optimized) return draw(function(with_free_sizes(inputs, outputs), outputs), options);
  return compiler::diagram_of({inputs, outputs}).finish();
}

}  // namespace croton
