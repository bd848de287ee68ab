#include <map>
#include <mutex>
#include <set>

#include "ir/provenance.hpp"
#include "ir/rewrite.hpp"
#include "ir/shared_state.hpp"
#include "saved/format.hpp"
#include "scalar/scalar_op.hpp"

namespace croton::saved {
namespace {

using namespace ir;

/// A record in the making. What it refers to is written first.
struct Record {
  explicit Record(Tag tag) { put(static_cast<std::size_t>(tag)); }
  Record() = default;

  void put(std::uint64_t value) {
    for (; value >= 128; value >>= 7U) bytes.push_back(static_cast<char>(value | 128U));
    bytes.push_back(static_cast<char>(value));
  }
  void put_signed(std::int64_t value) {
    const std::uint64_t doubled = static_cast<std::uint64_t>(value) << 1U;
    put(value < 0 ? ~doubled : doubled);
  }

  std::string bytes;
};

/// Records that are written once, however often they occur, with their numbers.
using Table = std::unordered_map<std::string, std::size_t>;

/// Whether the node's one integer is drawn from a counter of the process.
bool is_counted(const Node& node) { return node.op == Op::print || node.op == Op::all_reduce; }
using Place = std::pair<Op, std::int64_t>;
Place turn_of(const Node& node) {
  return {node.op, node.op == Op::print ? node.get<Printing>().turn : node.get<Turn>().number};
}

enum class SharedValues : std::uint8_t { within, apart };

class Writer {
 public:
  explicit Writer(SharedValues place) : place_(place) {}

  bool needs_second_version = false;

  Apart write(const Definition& definition) {
    Tensors updates;
    for (const auto& [target, value] : definition.updates)
      updates.insert(updates.end(), {target, value});
    const Tensors roots = joined(joined(definition.inputs, definition.outputs), updates);
    const std::vector<NodePtr> order = topological_order(roots);
    rank_symbols_and_turns(roots);
    const auto locks = lock_shared_values(order);
    for (const NodePtr& node : order) {
      write(*node);
      if (!is_apart(*node)) continue;
      shared_.push_back(output_of(node));
      elements_.push_back(state_of(*node).copy());
    }

    if (!definition.output_names.empty()) {
      Record names(Tag::output_names);
      names.put(definition.output_names.size());
      for (const std::string& name : definition.output_names) put_text(names, name);
      file_ += names.bytes;
    }
    Record record(Tag::function);
    put(record, definition.inputs);
    put(record, definition.outputs);
    put(record, updates);
    record.put(static_cast<std::uint64_t>(definition.packing));
    file_ += record.bytes;
    return {std::move(file_), std::move(shared_), std::move(elements_)};
  }

 private:
  /// Also reserves their room, since growing would copy the largest part of the file.
  std::vector<std::shared_lock<runtime::SharedMutex>> lock_shared_values(
      const std::vector<NodePtr>& order) {
    constexpr std::size_t kUsualNodeBytes = 64;
    std::set<SharedState*> states;
    std::size_t room = file_.size();
    for (const NodePtr& node : order) {
      if (node->op == Op::shared) states.insert(&state_of(*node));
      room += kUsualNodeBytes + node->attributes.typed.fields().value.nbytes();
      if (holds_state(*node))
        room += estimate(product(node->types[0].shape), 1) * itemsize(node->types[0].dtype);
    }
    file_.reserve(room);
    std::vector<std::shared_lock<runtime::SharedMutex>> locks;
    locks.reserve(states.size());
    for (SharedState* state : states) locks.emplace_back(state->mutex);
    return locks;
  }

  /// Symbols keep their order, which is that of the terms of sizes and so reaches the cache's key.
  /// So do counted nodes. The numbers that both have now depend on what the process made before.
  void rank_symbols_and_turns(const Tensors& roots) {
    const std::function<void(const Size&)> note = [&](const Size& size) {
      for_each_symbol(size, [&](const Symbol& symbol) {
        if (symbol.name.empty()) ranks_.emplace(symbol.id, 0);
        if (symbol.bound) note(*symbol.bound);
      });
    };
    NodeSet seen;
    for (std::vector<Tensors> pending{roots}; !pending.empty();) {
      const auto order =
          topological_order(pending.back(), [&](const Node& node) { return seen.contains(&node); });
      pending.pop_back();
      for (const NodePtr& node : order) {
        if (!seen.insert(node.get())) continue;
        if (is_counted(*node)) turns_.emplace(turn_of(*node), 0);
        std::ranges::for_each(sizes_of(*node), note);
        for (const Type& type : node->types) std::ranges::for_each(type.shape, note);
        for (const Graph& body : node->attributes.bodies)
          pending.push_back(joined(body.inputs, body.outputs));
      }
    }
    std::int64_t turns = 0;
    for (auto& [turn, rank] : turns_) rank = turns++;
    std::size_t count = 0;
    for (auto& [id, rank] : ranks_) rank = count++;
    Record preamble;
    preamble.put(count);
    file_ += preamble.bytes;
  }

  std::size_t add(Table& table, const Record& record) {
    const auto [entry, is_new] = table.emplace(record.bytes, table.size());
    if (is_new) file_ += record.bytes;
    return entry->second;
  }

  void put_text(Record& record, std::string_view text) {
    Record entry(Tag::text);
    entry.put(text.size());
    entry.bytes += text;
    record.put(add(texts_, entry));
  }

  Record record_of(const Symbol& symbol) {
    if (!symbol.name.empty()) {
      Record record(Tag::named);
      put_text(record, symbol.name);
      return record;
    }
    needs_second_version = needs_second_version || symbol.is_room;
    const Tag measured = symbol.is_unbounded ? Tag::unbounded : Tag::measured;
    Record record(symbol.bound ? measured : (symbol.is_room ? Tag::room : Tag::unnamed));
    record.put(ranks_.at(symbol.id));
    if (symbol.bound) {
      record.put(write(*symbol.bound));
      // Rewrites leave `symbol.measure` pointing at a node that a copy has replaced.
      const auto measure = measures_.find(symbol.id);
      record.put(symbol.measure && measure != measures_.end() ? measure->second + 1 : 0);
    }
    return record;
  }

  std::size_t write(const Atom& atom) {
    if (atom.kind == Atom::Kind::symbol) return add(sizes_, record_of(atom.symbol));
    Record record(atom.kind == Atom::Kind::quotient ? Tag::quotient : Tag::positive_part);
    record.put(write(atom.first));
    if (atom.kind == Atom::Kind::quotient) record.put(write(atom.second));
    return add(sizes_, record);
  }

  std::size_t write(const Size& size) {
    if (const Symbol* symbol = as_symbol(size)) return add(sizes_, record_of(*symbol));
    Record record(Tag::sum);
    record.put_signed(Polynomial::constant_of(size));
    record.put(Polynomial::terms_of(size).size());
    for (const Term& term : Polynomial::terms_of(size)) {
      record.put_signed(term.coefficient);
      record.put(term.factors.size());
      for (const Atom& atom : term.factors) record.put(write(atom));
    }
    return add(sizes_, record);
  }

  std::size_t write(const Graph& body) {
    const auto is_written = [&](const Node& node) { return nodes_.contains(&node); };
    for (const NodePtr& node : topological_order(joined(body.inputs, body.outputs), is_written))
      write(*node);
    Record record(Tag::body);
    put(record, body.inputs);
    put(record, body.outputs);
    return add(bodies_, record);
  }

  void put(Record& record, std::int64_t integer) { record.put_signed(integer); }
  void put(Record& record, const Size& size) { record.put(write(size)); }
  void put(Record& record, const Graph& body) { record.put(write(body)); }
  void put(Record& record, const Type& type) {
    put_text(record, name_of(type.dtype));
    put(record, type.shape);
  }
  void put(Record& record, const Tensor& tensor) {
    record.put(nodes_.at(&node_of(tensor)));
    record.put(index_of(tensor));
  }
  template <class Item>
  void put(Record& record, const std::vector<Item>& items) {
    record.put(items.size());
    for (const Item& item : items) put(record, item);
  }

  bool is_apart(const Node& node) const {
    return node.op == Op::shared && place_ == SharedValues::apart;
  }
  bool holds_state(const Node& node) const { return node.op == Op::shared && !is_apart(node); }

  void write(const Node& node) {
    if (nodes_.contains(&node)) return;
    const Attributes& attributes = node.attributes;
    const Fields& fields = attributes.typed.fields();
    const auto or_empty = [](const char* text) { return text != nullptr ? text : ""; };
    Record record(Tag::node);
    // Variables and notes matter only while the graph is being built.
    put_text(record, node.op == Op::after ? "after" : node.primitive->name);
    put_text(record, attributes.scalar != nullptr ? attributes.scalar->name : "");
    put_text(record, fields.name);
    put_text(record,
             node.origin.derivative ? operation_of(node.origin) : or_empty(node.origin.operation));
    // The folder would tell whoever gets the file about its author's machine.
    const std::string_view source = or_empty(node.origin.site.file);
    put_text(record, source.substr(source.rfind('/') + 1));
    put(record, node.origin.site.line);
    put(record, node.inputs);
    put(record, node.types);
    put(record, node.op == Op::routine
                    ? std::vector{node.primitive->signature.batch_rank(node.inputs[0])}
                    : fields.axes);
    put(record, is_counted(node) ? std::vector{turns_.at(turn_of(node))} : fields.integers);
    put(record, fields.sizes);
    put(record, attributes.bodies);
    if (node.op == Op::shared && !is_static(node.types[0].shape)) needs_second_version = true;
    const Array array = holds_state(node) ? state_of(node).copy() : fields.value;
    const bool has_array = array.size() > 0 || array.ndim() > 0;
    put_text(record, has_array ? name_of(array.dtype()) : "");
    if (has_array) put(record, array.shape());
    file_ += record.bytes;
    if (array.size() > 0) file_.append(static_cast<const char*>(array.data()), array.nbytes());

    if (node.op == Op::measure)
      measures_.emplace(as_symbol(node.get<OneSize>().size)->id, nodes_.size());
    nodes_.emplace(&node, nodes_.size());
  }

  SharedValues place_;
  std::string file_ = std::string(kHeaderBytes, '\0');
  Tensors shared_;
  Arrays elements_;
  std::map<Place, std::int64_t> turns_;
  Table texts_;
  Table sizes_;
  Table bodies_;
  std::unordered_map<const Node*, std::size_t> nodes_;
  /// By the ids of symbols.
  std::map<std::uint64_t, std::size_t> ranks_;
  std::unordered_map<std::uint64_t, std::size_t> measures_;
};

Apart sealed_file(const Definition& definition, SharedValues place) {
  Writer writer(place);
  Apart written = writer.write(definition);
  try {
    const OriginScope no_line_in_the_cause;
    require_readable(std::string_view(written.file).substr(kHeaderBytes), written.shared);
  } catch (const Error& cause) {
    fail<Error>("the file could not be loaded again: {}", cause.what());
  }
  const bool fits_first_version = !writer.needs_second_version && definition.output_names.empty() &&
                                  definition.packing != Packing::dict && written.shared.empty();
  seal(written.file, fits_first_version ? 1 : kVersion);
  return written;
}

}  // namespace

std::string encode(const Definition& definition) {
  return sealed_file(definition, SharedValues::within).file;
}

Apart encode_apart(const Definition& definition) {
  return sealed_file(definition, SharedValues::apart);
}

}  // namespace croton::saved
