#include <climits>
#include <utility>

#include "ir/rewrite.hpp"
#include "ir/shared_state.hpp"
#include "saved/format.hpp"
#include "scalar/scalar_op.hpp"
#include "values/extents.hpp"

namespace croton::saved {
namespace {

using namespace ir;

/// A name that a later version may have added, so no sign of damage.
struct UnknownName : Error {
  UnknownName(const char* kind, std::string_view name)
      : Error(fmt::format("the {} '{}'", kind, name)) {}
};

void expect(bool holds, const char* fault) {
  if (!holds) throw Error(fault);
}

class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  std::string_view bytes(std::size_t length) {
    expect(length <= rest_.size(), "a record runs past the end");
    return std::exchange(rest_, rest_.substr(length)).substr(0, length);
  }
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint64_t byte = static_cast<unsigned char>(bytes(1)[0]);
      expect(shift < 63 || byte <= 1, "a number has more than 64 bits");
      value |= (byte & 127U) << shift;
      if (byte < 128) return value;
    }
  }
  std::int64_t integer() {
    const std::uint64_t value = number();
    return static_cast<std::int64_t>((value & 1U) != 0 ? ~(value >> 1U) : value >> 1U);
  }
  int small_integer() {
    const std::int64_t value = integer();
    expect(value >= INT_MIN && value <= INT_MAX, "an axis or a line has more than 32 bits");
    return static_cast<int>(value);
  }
  /// Of things that each take a byte at least.
  std::size_t count() {
    const std::uint64_t value = number();
    expect(value <= rest_.size(), "a count exceeds the bytes that remain");
    return value;
  }

 private:
  std::string_view rest_;
};

template <class Value>
struct Entry {
  Value value;
  int depth = 0;
};

template <class Item>
const Item& item_at(const std::vector<Item>& table, std::uint64_t index) {
  expect(index < table.size(), "a record refers to something that does not come before it");
  return table[index];
}

/// Records share their parts, so a few bytes could spell a size that takes for ever to walk.
void spend_on(const Size& size, std::size_t& budget) {
  for (const Term& term : Polynomial::terms_of(size)) {
    for (const Atom& atom : term.factors) {
      expect(budget-- > 0, "a size is too long");
      spend_on(atom.first, budget);
      spend_on(atom.second, budget);
    }
  }
}

class Reader : public Cursor {
 public:
  using Cursor::Cursor;

  Contents read() {
    symbols_.resize(count());
    std::ranges::generate(symbols_, fresh_symbol);
    while (true) {
      depth_ = 0;
      const std::uint64_t tag = number();
      expect(tag <= UINT8_MAX, kUnknownRecord);
      switch (static_cast<Tag>(tag)) {
        case Tag::text: texts_.push_back(bytes(number())); break;
        case Tag::node: add(nodes_, read_node()); break;
        case Tag::body: add(bodies_, read_body()); break;
        case Tag::function: return read_function();
        default:
          std::size_t budget = kLongestSize;
          add(sizes_, read_size(static_cast<Tag>(tag)));
          spend_on(sizes_.back().value, budget);
      }
    }
  }

 private:
  static constexpr const char* kUnknownRecord = "a record is of no known kind";
  static constexpr std::size_t kLongestSize = 1 << 20;

  template <class Value>
  void add(std::vector<Entry<Value>>& table, Value value) {
    expect(depth_ <= kDeepest, "bodies or sizes are nested too deeply");
    table.push_back({std::move(value), depth_});
  }

  template <class Value>
  const Value& refer(const std::vector<Entry<Value>>& table) {
    const Entry<Value>& entry = item_at(table, number());
    depth_ = std::max(depth_, entry.depth);
    return entry.value;
  }

  template <class Read>
  auto list(Read read_item) -> std::vector<std::invoke_result_t<Read, Reader*>> {
    std::vector<std::invoke_result_t<Read, Reader*>> items;
    for (std::size_t left = count(); left > 0; --left)
      items.push_back(std::invoke(read_item, this));
    return items;
  }

  std::string_view text() { return item_at(texts_, number()); }
  const char* lasting_text() {
    const std::string_view found = text();
    return found.empty() ? nullptr : intern(found);
  }
  Size size() { return item_at(sizes_, number()).value; }
  Graph body() { return refer(bodies_); }

  Tensor tensor() {
    const NodePtr& node = refer(nodes_);
    const std::uint64_t index = number();
    expect(index < node->types.size(), "a node lacks a result that is used");
    return output_of(node, static_cast<int>(index));
  }

  static DType known_dtype(std::string_view name) {
    try {
      return dtype_named(name);
    } catch (const DTypeError&) {
      throw UnknownName("type", name);
    }
  }

  Type type() { return {known_dtype(text()), list(&Reader::size)}; }

  Array array() {
    const std::string_view name = text();
    if (name.empty()) return {};
    const DType dtype = known_dtype(name);
    const runtime::Extents shape = list(&Reader::integer);
    const std::string_view elements = bytes(runtime::element_count(shape) * itemsize(dtype));
    expect(dtype != bool_ || elements.find_first_not_of({"\0\1", 2}) == std::string_view::npos,
           "a bool is neither 0 nor 1");
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the shape gives the length.
    return Array::copy_of({dtype, shape, elements.data()});
  }

  Size read_sum() {
    std::vector<Term> terms{{integer(), {}}};
    for (std::size_t left = count(); left > 0; --left) {
      Size product = integer();
      for (std::size_t factors = count(); factors > 0; --factors) {
        const Size& factor = refer(sizes_);
        expect(Polynomial::terms_of(product).size() * Polynomial::terms_of(factor).size() <
                   kLongestSize,
               "a size is too long");
        product = product * factor;
      }
      terms = joined(std::move(terms), Polynomial::terms_of(product));
      terms.push_back({Polynomial::constant_of(product), {}});
    }
    return Polynomial::make(0, std::move(terms));
  }

  Size read_measured() {
    Symbol symbol = item_at(symbols_, number());
    symbol.bound = refer(sizes_);
    expect(!depends_on_data(*symbol.bound), "the bound of a size depends on data");
    if (const std::uint64_t measure = number(); measure > 0) {
      symbol.measure = item_at(nodes_, measure - 1).value;
      expect(symbol.measure->op == Op::measure &&
                 symbol.measure->attributes.sizes[0] == size_of(symbol),
             "a size is measured by the wrong node");
    }
    return size_of(symbol);
  }

  Size read_size(Tag tag) {
    if (tag == Tag::sum) return read_sum();
    if (tag == Tag::named) return std::string(text());
    if (tag == Tag::unnamed) return size_of(item_at(symbols_, number()));
    if (tag == Tag::measured) return read_measured();
    expect(tag == Tag::quotient || tag == Tag::positive_part, kUnknownRecord);
    const Size first = refer(sizes_);
    const Size result = tag == Tag::quotient ? first / refer(sizes_) : maximum(first, 0);
    ++depth_;
    return result;
  }

  NodePtr read_node() {
    const std::string_view kind = text();
    const Primitive* primitive = find_primitive(kind);
    if (primitive == nullptr) throw UnknownName("operation", kind);
    const std::string_view scalar = text();
    Attributes attributes{.scalar = find_scalar_op(scalar), .name = std::string(text())};
    if (attributes.scalar == nullptr && !scalar.empty()) throw UnknownName("operation", scalar);
    Origin origin{.operation = lasting_text()};
    origin.site = {lasting_text(), small_integer()};
    Tensors inputs = list(&Reader::tensor);
    std::vector<Type> types = list(&Reader::type);
    attributes.axes = list(&Reader::small_integer);
    attributes.integers = list(&Reader::integer);
    attributes.sizes = list(&Reader::size);
    attributes.bodies = list(&Reader::body);
    if (primitive->op == Op::shared) attributes.state = std::make_shared<SharedState>();
    (attributes.state ? attributes.state->value : attributes.value) = array();

    const OriginScope scope(origin);
    NodePtr node = new_node(*primitive, std::move(inputs), std::move(attributes), std::move(types));
    if (!is_well_formed(*node)) throw Error(fmt::format("a '{}' node is ill-formed", kind));
    return node;
  }

  Graph read_body() {
    Graph graph{list(&Reader::tensor), list(&Reader::tensor)};
    ++depth_;
    TensorSet inputs;
    for (const Tensor& input : graph.inputs) {
      expect(op_of(input) == Op::input && inputs.insert(input).second,
             "the inputs of a body are not distinct placeholders");
    }
    for (const NodePtr& node : topological_order(graph)) {
      expect(node->op != Op::shared && (node->op != Op::input || inputs.contains({*node, 0})),
             "a body uses a value from outside it");
    }
    return graph;
  }

  Contents read_function() {
    Definition definition{list(&Reader::tensor), list(&Reader::tensor)};
    const Tensors updates = list(&Reader::tensor);
    const std::uint64_t single = number();
    expect(done() && updates.size() % 2 == 0 && single <= (definition.outputs.size() == 1 ? 1 : 0),
           "its last record is ill-formed");
    TensorSet seen;
    for (const Tensor& input : definition.inputs) {
      expect(op_of(input) == Op::input && seen.insert(input).second,
             "the inputs are not distinct placeholders");
    }
    for (std::size_t i = 0; i < updates.size(); i += 2) {
      expect(op_of(updates[i]) == Op::shared && seen.insert(updates[i]).second &&
                 type_of(updates[i]) == type_of(updates[i + 1]),
             "an update does not fit its shared value");
      definition.updates.emplace_back(updates[i], updates[i + 1]);
    }
    return {std::move(definition), single == 1};
  }

  std::vector<Symbol> symbols_;
  std::vector<std::string_view> texts_;
  std::vector<Entry<Size>> sizes_;
  std::vector<Entry<NodePtr>> nodes_;
  std::vector<Entry<Graph>> bodies_;
  /// Of the record being read.
  int depth_ = 0;
};

}  // namespace

Contents decode(const runtime::Source& source, const std::string& title) {
  const std::string bytes = unseal(source, title);
  try {
    const OriginScope no_line_in_the_cause;
    return Reader(bytes).read();
  } catch (const UnknownName& name) {
    fail<FormatError>("{} is from a newer Croton: it uses {}", title, name.what());
  } catch (const Error& cause) {
    fail<FormatError>("{} is damaged: {}", title, cause.what());
  }
}

}  // namespace croton::saved
