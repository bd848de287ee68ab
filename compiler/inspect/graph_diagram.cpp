#include "algebra/node_table.hpp"
#include "inspect/buffer_names.hpp"
#include "inspect/diagram.hpp"
#include "ir/provenance.hpp"
#include "ir/rewrite.hpp"
#include "passes.hpp"
#include "values/text.hpp"

namespace croton::compiler {
namespace {

using ir::Op;
using Kind = Diagram::Kind;

std::string type_text(const Tensor& tensor) { return runtime::printable(ir::describe(tensor)); }

/// Leaves out what the user did not write: broadcasts, checks of sizes, counters of steps, and
/// the copies that derivatives make. Prints and assertions are listed as effects.
ir::Graph as_written(const ir::Graph& graph) {
  Tensors reports;
  passes::NodeTable table;
  ir::Graph plain = ir::rewrite(
      passes::prune_bodies(graph), [&](const ir::NodePtr& node, const ir::NodePtr&) -> Tensors {
        if (node->op == Op::after || node->op == Op::broadcast) return {node->inputs[0]};
        if (node->op == Op::print || node->op == Op::check)
          return {reports.emplace_back(ir::output_of(node))};
        return node->attributes.bodies.empty() ? ir::outputs_of(table.unique(node)) : Tensors();
      });
  plain.effects = std::move(reports);
  return plain;
}

std::string title_of(const ir::Node& node) {
  const ir::ScalarOp* op = node.attributes.scalar;
  if (node.op == Op::map) return std::string(op->name);
  if (node.op == Op::reduce) return fmt::format("reduce {}", op->name);
  if (node.op == Op::size) return runtime::printable(node.get<ir::OneSize>().size.text());
  const bool is_number = node.op == Op::constant && ir::array_of(node).size() == 1;
  return is_number ? runtime::text_of(runtime::load(ir::array_of(node), 0), node.types[0].dtype)
                   : std::string(node.primitive->name);
}

class Sketcher {
 public:
  /// Gives the boxes of the graph's outputs. `arguments` holds those that a body's inputs come
  /// from.
  std::vector<int> add_graph(const ir::Graph& given, const std::vector<int>& arguments, int group) {
    const ir::Graph graph = as_written(given);
    ir::TensorMap<int> boxes;
    const auto boxes_of = [&](const Tensors& tensors) {
      std::vector<int> found;
      for (const Tensor& tensor : tensors) found.push_back(boxes.at(tensor));
      return found;
    };
    ir::TensorMap<std::size_t> positions;
    std::size_t inputs = 0;
    for (const Tensor& input : graph.inputs) positions.insert(input, inputs++);
    for (const ir::NodePtr& node : ir::topological_order(graph)) {
      const Tensor first = ir::output_of(node);
      int box = -1;
      if (node->op == Op::shared) {
        box = diagram.add({Kind::input,
                           name_or_number(first, "shared", shared_++),
                           type_text(first),
                           "",
                           {},
                           group});
      } else if (node->op == Op::input) {
        const std::size_t position = positions.contains(first) ? positions.at(first) : inputs++;
        box = diagram.add({Kind::input, name_or_number(first, "in", position), type_text(first), "",
                           ir::part(arguments, std::min(position, arguments.size()), position + 1),
                           group});
      } else {
        box = add_operation(*node, boxes_of(node->inputs), group);
      }
      for (const Tensor& output : ir::outputs_of(node)) boxes[output] = box;
    }
    return boxes_of(graph.outputs);
  }

  Diagram diagram;

 private:
  int add_operation(const ir::Node& node, std::vector<int> inputs, int group) {
    if (ir::is_control_flow(node.op)) {
      const std::vector<int> arguments = ir::part(inputs, node.op == Op::cond ? 1 : 0);
      inputs.resize(inputs.size() - arguments.size());
      for (std::size_t i = 0; i < node.attributes.bodies.size(); ++i) {
        inputs = ir::joined(std::move(inputs), add_graph(node.attributes.bodies[i], arguments,
                                                         diagram.add_group(node, i, group)));
      }
    }
    const bool is_constant = node.op == Op::constant;
    const bool has_one_value = node.types.size() == 1 && !ir::is_effect(node.op);
    return diagram.add({is_constant ? Kind::constant : Kind::operation, title_of(node),
                        has_one_value ? runtime::printable(ir::describe(node.types[0])) : "",
                        is_constant ? "" : ir::describe(std::vector{node.origin}),
                        std::move(inputs), group});
  }

  std::size_t shared_ = 0;
};

}  // namespace

Diagram diagram_of(const ir::Definition& definition) {
  Tensors results = definition.outputs;
  std::vector<std::string> titles(results.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    titles[i] = runtime::printable(ir::output_name(definition, i));
  for (const auto& [target, value] : definition.updates) {
    results.push_back(value);
    titles.push_back("new " +
                     (target.name().empty() ? "value" : runtime::printable(target.name())));
  }
  Sketcher sketcher;
  const std::vector<int> boxes = sketcher.add_graph({definition.inputs, results}, {}, -1);
  for (std::size_t i = 0; i < results.size(); ++i)
    sketcher.diagram.add({Kind::output, titles[i], type_text(results[i]), "", {boxes[i]}});
  return std::move(sketcher.diagram);
}

}  // namespace croton::compiler
