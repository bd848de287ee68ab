#include "import/call.hpp"

#include "croton/manipulation.hpp"
#include "functions/arguments.hpp"
#include "host/made_once.hpp"
#include "import/importer.hpp"

namespace croton::onnx {
namespace {

template <class Item>
Item only(const std::vector<Item>& items, int input) {
  if (items.size() != 1)
    ir::fail<ShapeError>("input {} must have one element, not {}", input, items.size());
  return items[0];
}

}  // namespace

Value Value::sequence(Tensors items) {
  Value value;
  value.items = std::move(items);
  return value;
}

Value Value::stacked_sequence(const Tensor& items) {
  Value value;
  value.stacked = items;
  return value;
}

Value Value::failure() {
  Value value;
  value.failed = true;
  return value;
}

Tensors tensors_of(const Values& values) {
  Tensors tensors;
  for (const Value& value : values) {
    if (!value.tensor.defined()) ir::fail<Error>("needs a tensor, not a sequence or an optional");
    if (value.bits > 0) ir::fail<Error>("{}-bit integers are not supported here", value.bits);
    tensors.push_back(value.tensor);
  }
  return tensors;
}

std::string title_of(const Node& node) {
  const std::string op = quote(node.domain.empty() ? node.op : node.domain + "." + node.op);
  const std::string plain = op.substr(1, op.size() - 2);
  if (!node.name.empty() || node.outputs.empty()) return plain + " " + quote(node.name);
  return plain + " giving " + quote(node.outputs[0]);
}

int checked_axis(std::int64_t axis, int rank) {
  return ir::normal_axis(static_cast<int>(std::clamp<std::int64_t>(axis, INT32_MIN, INT32_MAX)),
                         rank);
}

std::vector<int> checked_axes(const Integers& axes, int rank) {
  std::vector<int> checked;
  for (const std::int64_t axis : axes) checked.push_back(checked_axis(axis, rank));
  return ir::normal_axes(checked, rank);
}

Value constant_value(const Data& data) {
  const Element element = element_of(data.element);
  if (!element.dtype) ir::fail<Error>("the type {} is not supported", element.name);
  return {ir::constant_node(data.value), element.bits};
}

const std::map<std::string_view, const Operator*>& all_operators() {
  return runtime::made_once([] {
    std::map<std::string_view, const Operator*> all;
    for (const Operators table :
         {branch_operators(), elementwise_operators(), indexing_operators(), loop_operators(),
          network_operators(), normalization_operators(), packed_weight_operators(),
          quantized_layer_operators(), quantized_operators(), recurrent_operators(),
          reduction_operators(), resampling_operators(), sequence_operators(), shape_operators(),
          signal_operators(), spatial_operators()}) {
      for (const Operator& row : table) all[row.name] = &row;
    }
    return all;
  });
}

Call::Call(Importer& importer, const Scope& scope, const Node& node, Values inputs)
    : importer_(importer), scope_(scope), node_(node), inputs_(std::move(inputs)) {
  for (const Value& input : inputs_) unread_inputs_.push_back(input.is_present());
  for (const Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes_[attribute.name] = &attribute;
      continue;
    }
    if (scope.arguments == nullptr) damaged("refers to an attribute, but is in no function");
    const auto argument = scope.arguments->find(attribute.reference);
    if (argument == scope.arguments->end()) continue;
    if (std::holds_alternative<std::shared_ptr<const Graph>>(argument->second->value))
      ir::fail<Error>("a graph as the attribute of a function is not supported");
    attributes_[attribute.name] = argument->second;
  }
  unread_attributes_ = attributes_;
}

const Value& Call::value(int input) {
  static const Value kAbsent;
  if (input >= input_count()) return kAbsent;
  unread_inputs_[input] = false;
  return inputs_[input];
}

Values Call::values(int first) {
  Values rest;
  for (int input = first; input < input_count(); ++input) rest.push_back(value(input));
  return rest;
}

Tensor Call::operator[](int input) {
  if (!has(input)) damaged(fmt::format("lacks input {}", input));
  return tensors_of({value(input)})[0];
}

Tensors Call::alike(int first, int end) {
  Tensors tensors{(*this)[first]};
  for (int input = first + 1; input < (end == INT32_MAX ? input_count() : end); ++input) {
    tensors.push_back((*this)[input]);
    if (tensors.back().dtype() == tensors[0].dtype()) continue;
    ir::fail<DTypeError>("{} and {} must have one type", ir::describe(tensors[0]),
                         ir::describe(tensors.back()));
  }
  return tensors;
}

Tensor Call::with_rank(int input, int rank) {
  Tensor x = (*this)[input];
  if (x.ndim() != rank)
    ir::fail<ShapeError>("input {} must have {} axes, but is {}", input, rank, ir::describe(x));
  return x;
}

Tensor Call::with_rank_at_least(int input, int rank) {
  functions::require_rank_at_least((*this)[input], rank);
  return (*this)[input];
}

Tensor Call::scalar(int input) { return reshape((*this)[input], {}); }

Tensor Call::wide(int input) {
  const Tensor x = (*this)[input];
  return ir::cast(x, ir::working_type(x.dtype()));
}

Tensor Call::narrowed(const Tensor& result) { return ir::cast(result, (*this)[0].dtype()); }

const Tensors& Call::sequence(int input) {
  if (value(input).stacked.defined())
    ir::fail<Error>("the length of the sequence must be known at import");
  if (!value(input).items) ir::fail<Error>("input {} must be a sequence", input);
  return *value(input).items;
}

Tensors Call::scalars(int input, std::optional<std::size_t> expected) {
  Tensor list = ir::cast((*this)[input], int64);
  if (expected && !list.size().is_static()) list = reshape(list, {*expected});
  fixed(list.size());
  return data_sizes().scalars(list);
}

Tensors Call::scalars(const char* name, int input, std::optional<std::size_t> expected) {
  if (!has_attribute(name)) return has(input) ? scalars(input, expected) : Tensors();
  Tensors numbers;
  for (const std::int64_t number : attribute<Integers>(name))
    numbers.push_back(ir::size_value(number));
  return numbers;
}

std::optional<Size> Call::known_size(const Tensor& count) { return data_sizes().known(count); }

Size Call::size(const Tensor& count, const std::optional<Size>& most) {
  return data_sizes().exactly(count, most, effects_);
}

Shape Call::sizes(int input, std::optional<std::size_t> expected) {
  if (importer_.knowledge().find((*this)[input]) != nullptr) return fixed_sizes(input);
  Shape shape;
  for (const Tensor& count : scalars(input, expected)) shape.push_back(size(count));
  return shape;
}

DataSizes& Call::data_sizes() { return importer_.data_sizes(); }

Broadcaster& Call::broadcaster() { return importer_.broadcaster(); }

Tensors Call::broadcast(Tensors tensors, int kept) {
  const auto leading = [&](const Tensor& x) { return std::max(x.ndim() - kept, 0); };
  std::vector<Shape> shapes;
  for (const Tensor& x : tensors) shapes.push_back(ir::part(x.shape(), 0, leading(x)));
  const Shape common = broadcaster().common(shapes);
  for (Tensor& x : tensors)
    x = broadcaster().stretched(x, ir::joined(common, ir::part(x.shape(), leading(x))));
  return tensors;
}

void Call::require(const Tensor& effect) {
  if (effect.defined()) effects_.push_back(effect);
}

bool Call::guesses_contrary(int question) {
  return importer_.guesses().is_contrary(node_, question);
}

bool Call::is_fixed(const Tensor& x) {
  const Known* found = importer_.knowledge().find(x);
  return found != nullptr && found->is_numeric();
}

const Known& Call::decided(const Tensor& x) {
  const Known* found = importer_.knowledge().find(x);
  if (found == nullptr) importer_.fail_undecided(x);
  return *found;
}

const Known* Call::known(const Tensor& x) {
  const Known* found = importer_.knowledge().find(x);
  return found != nullptr && !found->uses_shared ? found : nullptr;
}

Array Call::fixed(const Tensor& x) {
  const Known& found = decided(x);
  for (const Fraction& fraction : found.fractions) fixed(fraction.top);
  return found.array;
}

std::int64_t Call::fixed(const Size& size) {
  if (size.is_static()) return size.value();
  ir::fail<Error>("the size {} must be known at import{}", size.text(),
                  ir::depends_on_data(size) ? ", but depends on data" : ": fix it with shapes=");
}

Shape Call::fixed_sizes(int input) { return sizes_in(decided(ir::cast((*this)[input], int64))); }

Integers Call::fixed_integers(int input) {
  Integers integers;
  for (const Size& size : fixed_sizes(input)) integers.push_back(fixed(size));
  return integers;
}

std::int64_t Call::fixed_integer(int input) { return fixed(only(fixed_sizes(input), input)); }

Reals Call::fixed_reals(int input) {
  const Array array = fixed((*this)[input]).astype(float64);
  return {array.values<double>().begin(), array.values<double>().end()};
}

double Call::fixed_real(int input) { return only(fixed_reals(input), input); }

std::optional<Shape> Call::list(const char* name, int input) {
  if (has_attribute(name)) {
    const auto& integers = attribute<Integers>(name);
    return Shape(integers.begin(), integers.end());
  }
  return has(input) ? std::optional(fixed_sizes(input)) : std::nullopt;
}

const Attribute& Call::find(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) damaged("lacks the attribute " + quote(name));
  unread_attributes_.erase(found->first);
  return *found->second;
}

std::int64_t Call::positive(std::string_view name) {
  const std::int64_t number = integer(name);
  if (number < 1) ir::fail<Error>("{} must be positive, not {}", name, number);
  return number;
}

std::string Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  std::string chosen = attribute(name, std::string(*choices.begin()));
  if (!ir::contains(choices, chosen))
    ir::fail<Error>("the {} {} is not supported", name, quote(chosen));
  return chosen;
}

int Call::axis(std::int64_t otherwise, int rank) {
  return checked_axis(integer("axis", otherwise), rank);
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  const Element element = element_of(integer(name));
  if (!element.dtype || element.bits > 0)
    ir::fail<Error>("the type {} is not supported", element.name);
  return *element.dtype;
}

void Call::ignore(std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) unread_attributes_.erase(std::string(name));
}

Values Call::run(std::string_view name, const Values& inputs) {
  const Graph& body = graph(name);
  if (body.inputs.size() != inputs.size()) {
    damaged(
        fmt::format("gives {} inputs to a graph that takes {}", inputs.size(), body.inputs.size()));
  }
  const DataSizes::Body own_measures(data_sizes());
  return importer_.run_nested(body, {&scope_, scope_.opsets, scope_.arguments}, inputs);
}

Values Call::translate_as(std::string_view op, Values inputs) {
  Call other = *this;
  other.unread_inputs_.assign(inputs.size(), false);
  other.inputs_ = std::move(inputs);
  Values results = all_operators().at(op)->translate(other);
  unread_attributes_ = other.unread_attributes_;
  effects_ = other.effects_;
  return results;
}

Tensor Call::rearranged(const Array& source, const std::string& way,
                        const std::function<Array()>& make) {
  return importer_.rearranged(source, way, make);
}

Values Call::either(const std::function<Values()>& first, const std::function<Values()>& second) {
  return importer_.either(first, second);
}

void Call::spend(std::int64_t nodes) { importer_.budget().spend(static_cast<double>(nodes)); }

bool Call::is_for_backend() const { return importer_.is_for_backend(); }

void Call::require_all_heeded() const {
  for (const auto& [name, attribute] : unread_attributes_)
    ir::fail<Error>("the attribute {} is not supported", quote(name));
  for (int input = 0; input < input_count(); ++input) {
    if (unread_inputs_[input]) ir::fail<Error>("input {} is not supported", input);
  }
}

void Call::damaged(const std::string& problem) const {
  throw FormatError("the node " + title_of(node_) + " " + problem);
}

}  // namespace croton::onnx
