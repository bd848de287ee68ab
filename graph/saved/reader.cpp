#include <climits>
#include <utility>

#include "complex/parts.hpp"
#include "host/reading.hpp"
#include "ir/build.hpp"
#include "ir/rewrite.hpp"
#include "ir/shared_state.hpp"
#include "ir/size_length.hpp"
#include "ir/verify.hpp"
#include "routines/operation.hpp"
#include "saved/format.hpp"
#include "scalar/scalar_op.hpp"
#include "values/extents.hpp"

namespace croton::saved {
namespace {

using namespace ir;

/// Of bodies within bodies, over which the core recurses.
constexpr int kDeepest = 256;

// Records share what they refer to, so a few bytes could stand for a graph of any size. It is
// measured in parts: an axis, a factor of a size, or 16 bytes of a text.
constexpr std::int64_t kPartsPerNode = 16;
constexpr std::int64_t kBytesPerPart = 16;
constexpr std::int64_t kPartsOfAnyFile = 1 << 24;
constexpr std::int64_t kPartsPerByte = 64;

struct BeyondLimit : Error {
  using Error::Error;
};

/// A name that a later version may have added, so no sign of damage.
struct UnknownName : Error {
  UnknownName(const char* kind, std::string_view name)
      : Error(fmt::format("the {} '{:.200}'", kind, name)) {}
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
  /// Written out in full. A node's include its bodies, but not its inputs.
  std::int64_t parts = 0;
  int depth = 0;
};

template <class Item>
const Item& item_at(const std::vector<Item>& table, std::uint64_t index) {
  expect(index < table.size(), "a record refers to something that does not come before it");
  return table[index];
}

/// None unless the fields are exactly those of the primitive's attributes.
std::optional<Typed> typed_from(Fields fields, const Primitive& primitive, const Tensors& inputs) {
  if (primitive.op == Op::shared) {
    const auto state = std::make_shared<SharedState>();
    state->value = fields.value;
    return Storage{fields.name, state};
  }
  if (primitive.op == Op::routine) {
    if (inputs.empty() || fields.axes != std::vector{primitive.signature.batch_rank(inputs[0])})
      return {};
    fields.axes.clear();
  }
  const Typed typed = primitive.read != nullptr ? primitive.read(fields) : Typed();
  return typed.fields() == fields ? std::optional(typed) : std::nullopt;
}

bool may_replace(const Type& old, const Type& next) {
  return old.dtype == next.dtype &&
         std::ranges::equal(old.shape, next.shape,
                            [](const Size& a, const Size& b) { return !a.is_static() || a == b; });
}

enum class Purpose : std::uint8_t { load, check };

class Reader : public Cursor {
 public:
  Reader(std::string_view bytes, Purpose purpose, std::span<const Tensor> shared)
      : Cursor(bytes),
        purpose_(purpose),
        shared_(shared),
        most_parts_(kPartsOfAnyFile + kPartsPerByte * std::ssize(bytes)) {}

  /// A value that was kept apart brings its own open sizes. They are known only once it is reached,
  /// so the file is then read again.
  Definition read() {
    symbol_ids_.resize(count());
    for (std::uint64_t& id : symbol_ids_) id = fresh_symbol().id;
    Reader again = *this;
    Definition definition = read_records();
    if (symbol_ids_ == again.symbol_ids_) return definition;
    again.symbol_ids_ = symbol_ids_;
    return again.read_records();
  }

 private:
  Definition read_records() {
    while (true) {
      const std::uint64_t tag = number();
      expect(tag <= UINT8_MAX, kUnknownRecord);
      switch (static_cast<Tag>(tag)) {
        case Tag::text: texts_.push_back(bytes(number())); break;
        case Tag::node:
          nodes_.push_back(read_node());
          numbers_.insert(nodes_.back().value.get(), nodes_.size() - 1);
          break;
        case Tag::output_names:
          for (const std::string_view name : list(&Reader::text)) output_names_.emplace_back(name);
          break;
        case Tag::body: bodies_.push_back(read_body()); break;
        case Tag::function: return read_function();
        default:
          const Size size = read_size(static_cast<Tag>(tag));
          sizes_.push_back({size, checked_length(size)});
          spend(sizes_.back().parts);
      }
    }
  }

  static constexpr const char* kUnknownRecord = "a record is of no known kind";

  void require_room(std::int64_t parts) const {
    if (parts <= most_parts_) return;
    throw BeyondLimit(
        fmt::format("its graph, written out, has more than the limit of {} parts", most_parts_));
  }

  /// Counts the work of reading.
  void spend(std::int64_t parts) { require_room(spent_ += parts); }

  static void require_rank(std::size_t rank) {
    if (rank <= runtime::kMostComputedAxes) return;
    throw BeyondLimit(
        fmt::format("a tensor has more than the limit of {} axes", runtime::kMostComputedAxes));
  }

  template <class Read>
  auto list(Read read_item) -> std::vector<std::invoke_result_t<Read, Reader*>> {
    std::vector<std::invoke_result_t<Read, Reader*>> items;
    for (std::size_t left = count(); left > 0; --left)
      items.push_back(std::invoke(read_item, this));
    return items;
  }

  std::string_view text() {
    const std::string_view found = item_at(texts_, number());
    spend(std::ssize(found) / kBytesPerPart);
    return found;
  }
  const char* lasting_text() {
    const std::string_view found = text();
    return found.empty() ? nullptr : intern(found);
  }
  Symbol symbol() { return {.id = item_at(symbol_ids_, number())}; }
  Size size() {
    const Entry<Size>& entry = item_at(sizes_, number());
    spend(1 + entry.parts);
    return entry.value;
  }
  const Entry<Graph>* body() {
    const Entry<Graph>& entry = item_at(bodies_, number());
    for (const Tensor& end : joined(entry.value.inputs, entry.value.outputs)) spend_on(end);
    return &entry;
  }

  /// Whatever uses a tensor looks at its shape.
  void spend_on(const Tensor& tensor) {
    spend(1);
    for (const Size& size : tensor.shape()) spend(1 + checked_length(size));
  }

  Tensor tensor() {
    const NodePtr& node = item_at(nodes_, number()).value;
    const std::uint64_t index = number();
    expect(index < node->types.size(), "a node lacks a result that is used");
    Tensor found = output_of(node, static_cast<int>(index));
    spend_on(found);
    return found;
  }

  static DType known_dtype(std::string_view name) {
    try {
      return dtype_named(name);
    } catch (const DTypeError&) {
      throw UnknownName("type", name);
    }
  }

  Type type() {
    Type found{known_dtype(text()), list(&Reader::size)};
    require_rank(found.shape.size());
    return found;
  }

  Array array() {
    const std::string_view name = text();
    if (name.empty()) return {};
    const DType dtype = known_dtype(name);
    const runtime::Extents shape = list(&Reader::integer);
    require_rank(shape.size());
    const std::string_view elements = bytes(runtime::element_count(shape) * itemsize(dtype));
    expect(dtype != bool_ || elements.find_first_not_of({"\0\1", 2}) == std::string_view::npos,
           "a bool is neither 0 nor 1");
    // Nothing looks at the elements of a large array that is only checked.
    if (purpose_ == Purpose::check && elements.size() > sizeof(double))
      return Array::borrow(dtype, shape, nullptr);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the shape gives the length.
    return Array::copy_of({dtype, shape, elements.data()});
  }

  Size read_sum() {
    std::vector<Term> terms{{integer(), {}}};
    for (std::size_t left = count(); left > 0; --left) {
      Size product = integer();
      for (std::size_t factors = count(); factors > 0; --factors) {
        product = product * size();
        spend(checked_length(product));
      }
      terms = joined(std::move(terms), Polynomial::terms_of(product));
      terms.push_back({Polynomial::constant_of(product), {}});
    }
    return Polynomial::make(0, std::move(terms));
  }

  Size read_measured(bool is_unbounded) {
    Symbol measured = symbol();
    measured.is_unbounded = is_unbounded;
    measured.bound = size();
    expect(!depends_on_data(*measured.bound), "the bound of a size depends on data");
    const Symbol* room = as_symbol(*measured.bound);
    expect(!is_unbounded || (room != nullptr && room->is_room), "a size has no bound and no room");
    if (const std::uint64_t measure = number(); measure > 0) {
      measured.measure = item_at(nodes_, measure - 1).value;
      expect(measured.measure->op == Op::measure &&
                 measured.measure->get<OneSize>().size == size_of(measured),
             "a size is measured by the wrong node");
    }
    return size_of(measured);
  }

  Size read_size(Tag tag) {
    if (tag == Tag::sum) return read_sum();
    if (tag == Tag::named) return std::string(text());
    if (tag == Tag::unnamed) return size_of(symbol());
    if (tag == Tag::room) return size_of({.id = symbol().id, .is_room = true});
    if (tag == Tag::measured || tag == Tag::unbounded) return read_measured(tag == Tag::unbounded);
    expect(tag == Tag::quotient || tag == Tag::positive_part, kUnknownRecord);
    const Size first = size();
    return tag == Tag::quotient ? first / size() : maximum(first, 0);
  }

  Entry<NodePtr> read_node() {
    const std::int64_t spent_before = spent_;
    const std::string_view kind = text();
    const Primitive* primitive = find_primitive(kind);
    if (primitive == nullptr) throw UnknownName("operation", kind);
    const std::string_view scalar = text();
    Attributes attributes{.scalar = find_scalar_op(scalar)};
    Fields fields{.name = std::string(text())};
    if (attributes.scalar == nullptr && !scalar.empty()) throw UnknownName("operation", scalar);
    Origin origin{.operation = lasting_text()};
    origin.site = {lasting_text(), small_integer()};
    Tensors inputs = list(&Reader::tensor);
    std::vector<Type> types = list(&Reader::type);
    fields.axes = list(&Reader::small_integer);
    fields.integers = list(&Reader::integer);
    fields.sizes = list(&Reader::size);
    Entry<NodePtr> entry{.parts = kPartsPerNode};
    for (const Entry<Graph>* inner : list(&Reader::body)) {
      attributes.bodies.push_back(inner->value);
      require_room(entry.parts += inner->parts);
      entry.depth = std::max(entry.depth, inner->depth);
    }
    fields.value = array();

    entry.parts += spent_ - spent_before;
    if (primitive->op == Op::shared && !shared_.empty()) {
      entry.value = next_shared(types);
      return entry;
    }
    const OriginScope scope(origin);
    if (const std::optional<Typed> typed = typed_from(std::move(fields), *primitive, inputs)) {
      attributes.typed = *typed;
      entry.value =
          new_node(*primitive, std::move(inputs), std::move(attributes), std::move(types));
    }
    if (!entry.value || !is_well_formed(*entry.value))
      throw Error(fmt::format("a '{}' node is ill-formed", kind));
    return entry;
  }

  /// The next of the values that were kept apart.
  NodePtr next_shared(const std::vector<Type>& types) {
    const Tensor& value = shared_.front();
    expect(op_of(value) == Op::shared && types.size() == 1 &&
               may_replace(types[0], type_of(value)) && may_replace(type_of(value), types[0]),
           "a shared value does not have the type and shape that the function needs");
    for (const int axis : axis_range(value.ndim())) {
      const Symbol* stored = as_symbol(types[0].shape[axis]);
      if (stored != nullptr)
        std::ranges::replace(symbol_ids_, stored->id, as_symbol(value.shape()[axis])->id);
    }
    shared_ = shared_.subspan(1);
    return pointer_of(value);
  }

  const Entry<NodePtr>& entry_of(const Node& node) const { return nodes_[numbers_.at(&node)]; }

  Entry<Graph> read_body() {
    Entry<Graph> entry{{list(&Reader::tensor), list(&Reader::tensor)}};
    expect(!has_complex(entry.value.outputs), "a body gives complex numbers");
    TensorSet inputs;
    for (const Tensor& input : entry.value.inputs) {
      expect(op_of(input) == Op::input && inputs.insert(input),
             "the inputs of a body are not distinct placeholders");
    }
    for (const NodePtr& node : topological_order(entry.value)) {
      expect(node->op != Op::shared && (node->op != Op::input || inputs.contains({*node, 0})),
             "a body uses a value from outside it");
      spend(kPartsPerNode + std::ssize(node->inputs));
      const Entry<NodePtr>& within = entry_of(*node);
      require_room(entry.parts += within.parts);
      entry.depth = std::max(entry.depth, within.depth);
    }
    if (++entry.depth > kDeepest)
      throw BeyondLimit(
          fmt::format("loops and branches nest deeper than the limit of {}", kDeepest));
    return entry;
  }

  Definition read_function() {
    Definition definition{list(&Reader::tensor), list(&Reader::tensor)};
    const Tensors updates = list(&Reader::tensor);
    const std::uint64_t packing = number();
    definition.packing = static_cast<Packing>(packing);
    expect(done() && updates.size() % 2 == 0 &&
               packing <= static_cast<std::uint64_t>(Packing::dict) &&
               (definition.packing != Packing::single || definition.outputs.size() == 1),
           "its last record is ill-formed");
    expect(shared_.empty(), "it comes with more shared values than it has");
    if (!output_names_.empty() || definition.packing == Packing::dict)
      name_outputs(definition, std::move(output_names_), definition.packing);
    TensorSet seen;
    for (const Tensor& input : definition.inputs) {
      expect(op_of(source_of(input)) == Op::input && seen.insert(source_of(input)),
             "the inputs are not distinct placeholders");
    }
    expect(!has_complex(in_pairs(definition).outputs), "a complex output has no pairs");
    for (std::size_t i = 0; i < updates.size(); i += 2) {
      expect(op_of(updates[i]) == Op::shared && seen.insert(updates[i]) &&
                 may_replace(type_of(updates[i]), type_of(updates[i + 1])),
             "an update does not fit its shared value");
      definition.updates.emplace_back(updates[i], updates[i + 1]);
    }
    std::int64_t parts = 0;
    for (const NodePtr& node : topological_order(joined(definition.outputs, updates)))
      require_room(parts += entry_of(*node).parts);
    return definition;
  }

  Purpose purpose_;
  /// Those that no node has taken yet.
  std::span<const Tensor> shared_;
  std::int64_t most_parts_;
  std::int64_t spent_ = 0;
  std::vector<std::uint64_t> symbol_ids_;
  std::vector<std::string_view> texts_;
  std::vector<Entry<Size>> sizes_;
  std::vector<Entry<NodePtr>> nodes_;
  NodeMap<std::size_t> numbers_;
  std::vector<Entry<Graph>> bodies_;
  std::vector<std::string> output_names_;
};

}  // namespace

void require_readable(std::string_view contents, const Tensors& shared) {
  Reader(contents, Purpose::check, shared).read();
}

Definition decode(const runtime::Source& source, const std::string& title, const Tensors& shared) {
  const std::string bytes = unseal(source, title);
  try {
    const OriginScope no_line_in_the_cause;
    return Reader(bytes, Purpose::load, shared).read();
  } catch (const UnknownName& name) {
    fail<FormatError>("{} is from a newer Croton: it uses {}", title, name.what());
  } catch (const UnknownOperation& operation) {
    fail<FormatError>("{} uses {}: make an Operation of that name before loading", title,
                      operation.what());
  } catch (const BeyondLimit& limit) {
    fail<FormatError>("{} is too large: {}", title, limit.what());
  } catch (const Error& cause) {
    fail<FormatError>("{} is damaged: {}", title, cause.what());
  }
}

}  // namespace croton::saved
