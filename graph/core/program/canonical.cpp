#include <utility>

#include "ir/rewrite.hpp"
#include "program/program.hpp"
#include "routines/operation.hpp"
#include "scalar/scalar_op.hpp"

namespace croton::ir {
namespace {

/// Every list is preceded by its length, so different programs never give the same bytes.
class CanonicalWriter {
 public:
  explicit CanonicalWriter(const Program& program) {
    put(program.declared.size());
    put(program.shared.size());
    put(program.updated);
    put(program.memory_limit.value_or(-1));
    put(program.sizes.size());
    for (const SizeParameter& parameter : program.sizes) number_of(parameter.symbol);
    put(program.rooms.size());
    for (const Room& room : program.rooms) number_of(room.symbol);
    put(program.graph);
  }

  std::string bytes;

 private:
  std::size_t number_of(const Symbol& symbol) {
    return symbols_.emplace(symbol, symbols_.size()).first->second;
  }

  template <std::integral T>
  void put(T value) {
    auto rest = static_cast<std::uint64_t>(value);
    for (; rest >= 128; rest >>= 7U) bytes.push_back(static_cast<char>(rest | 128U));
    bytes.push_back(static_cast<char>(rest));
  }

  void put(std::string_view text) {
    put(text.size());
    bytes += text;
  }

  void put(const Size& size) {
    put(size.is_static());
    if (size.is_static()) return put(size.value());
    put(std::string_view(spell(
        size, {[&](const Symbol& symbol) { return fmt::format("s{}", number_of(symbol)); }})));
  }

  void put(const Type& type) {
    put(static_cast<int>(type.dtype));
    put(type.shape);
  }

  void put(const Tensor& tensor) {
    put(numbers_.at(&node_of(tensor)));
    put(index_of(tensor));
  }

  template <class Item>
  void put(const std::vector<Item>& items) {
    put(items.size());
    for (const Item& item : items) put(item);
  }

  void put(const Node& node) {
    const Attributes& attributes = node.attributes;
    put(node.primitive->name);
    put(attributes.scalar != nullptr ? attributes.scalar->name : "");
    put(node.inputs);
    put(node.types);
    const Fields& fields = attributes.typed.fields();
    if (node.primitive == &kUsersRoutine || node.op == Op::callback)
      put(std::string_view(fields.name));
    put(fields.axes);
    put(fields.integers);
    put(fields.sizes);
    put(node.origin.failure);
    put(std::string_view(static_cast<const char*>(fields.value.data()), fields.value.nbytes()));
    if (node.op == Op::measure) put(as_symbol(node.get<OneSize>().size)->bound.value_or(0));
    put(attributes.bodies);
  }

  void put(const Graph& graph) {
    const Tensors roots = joined(joined(graph.inputs, graph.effects), graph.outputs);
    const std::vector<NodePtr> order = topological_order(roots);
    NodeMap<std::size_t> outer = std::exchange(numbers_, {});
    put(order.size());
    std::size_t count = 0;
    for (const NodePtr& node : order) {
      put(*node);
      numbers_[node.get()] = count++;
    }
    put(graph.inputs);
    put(graph.effects);
    put(graph.outputs);
    numbers_ = std::move(outer);
  }

  std::map<Symbol, std::size_t> symbols_;
  NodeMap<std::size_t> numbers_;
};

}  // namespace

std::string canonical_bytes(const Program& program) { return CanonicalWriter(program).bytes; }

}  // namespace croton::ir
