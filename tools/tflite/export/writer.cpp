#include "tflite/export/writer.hpp"

#include "interpreter/interpreter.hpp"
#include "program/program.hpp"
#include "tflite/export/fusing.hpp"

namespace croton::tflite {
namespace {

constexpr int kMostTransposedAxes = 6;

/// The axes that are not known to have size 1, in the layout's order.
std::vector<int> long_axes(const Shape& shape, Layout layout) {
  std::erase_if(layout, [&](int axis) { return axis == kFiller || shape[axis] == 1; });
  return layout;
}

Tensor viewed(const Tensor& x, const Layout& layout) {
  const std::vector<int> order = long_axes(x.shape(), layout);
  return ir::reshape(ir::permute(x, ir::joined(order, ir::other_axes(order, x.ndim()))),
                     arranged(x.shape(), layout, Size(1)));
}

Scaling with_other_sign(Scaling scaling, DType to) {
  for (double& zero : scaling.zeros) zero += to == int8 ? -128 : 128;
  return scaling;
}

}  // namespace

Slot slot_for(const ir::Type& type, const Layout& layout) {
  return {is_floating(type.dtype) ? float32 : type.dtype, arranged(type.shape, layout, Size(1))};
}

Tensor unbroadcast(const Tensor& x) {
  const ir::Node& node = ir::node_of(x);
  if (node.op == ir::Op::permute) {
    const Tensor inner = unbroadcast(node.inputs[0]);
    return inner.is(node.inputs[0]) ? x : ir::permute(inner, ir::axes_of(node));
  }
  if (node.op != ir::Op::broadcast) return x;
  const Tensor inner = unbroadcast(node.inputs[0]);
  Shape shape(x.ndim(), 1);
  for (const int axis : ir::axis_range(inner.ndim()))
    shape[ir::axes_of(node)[axis]] = inner.shape(axis);
  return ir::reshape(inner, shape);
}

Array value_of(const Tensor& constant) {
  if (ir::op_of(constant) == ir::Op::constant) return ir::array_of(ir::node_of(constant));
  ir::SizeMap sizes;
  return ir::Interpreter(ir::to_core({.outputs = {constant}})).run({}, sizes)[0];
}

int Writer::new_slot(Slot slot) {
  graph_.slots.push_back(std::move(slot));
  return static_cast<int>(graph_.slots.size()) - 1;
}

std::vector<int> Writer::add_many(const std::string& op, std::vector<int> inputs,
                                  std::vector<Slot> results, Options options) {
  std::vector<int> outputs;
  outputs.reserve(results.size());
  for (Slot& result : results) outputs.push_back(new_slot(std::move(result)));
  graph_.operators.push_back({op, std::move(inputs), outputs, std::move(options)});
  return outputs;
}

int Writer::add(const std::string& op, std::vector<int> inputs, Slot result, Options options) {
  return add_many(op, std::move(inputs), {std::move(result)}, std::move(options))[0];
}

int Writer::converted(const std::string& op, int source, Slot result,
                      const std::vector<int>& numbers) {
  const auto known = conversions_.find({op, source, numbers});
  if (known != conversions_.end()) return known->second;
  const std::vector inputs =
      numbers.empty() ? std::vector{source} : std::vector{source, list(numbers)};
  return conversions_[{op, source, numbers}] = add(op, inputs, std::move(result));
}

Tensor Writer::adopt(Written written, const ir::Type& type) {
  Tensor x = ir::placeholder(type);
  written_[x] = std::move(written);
  return x;
}

Tensor Writer::input(const ir::Type& type, Scaling scaling) {
  graph_.inputs.push_back(new_slot(slot_for(type)));
  graph_.slots.back().scaling = std::move(scaling);
  return adopt({graph_.inputs.back(), ir::axis_range(std::ssize(type.shape))}, type);
}

void Writer::write(const ir::NodePtr& node) {
  const auto is_fixed = [&](const Tensor& x) { return written_.at(x).slot == kAbsent; };
  const auto has_fixed_shape = [](const ir::Type& type) { return ir::is_static(type.shape); };
  std::vector<Written> results(node->types.size());
  // TFLite has no assertions, so effects are left out.
  const bool is_skipped =
      ir::is_effect(node->op) ||
      (std::ranges::all_of(node->inputs, is_fixed) && ir::is_static(ir::sizes_of(*node)) &&
       std::ranges::all_of(node->types, has_fixed_shape));
  const ir::OriginScope scope(node->origin);
  try {
    if (!is_skipped) results = write_node(*this, *node);
  } catch (const Error& error) {
    // The problem counts only if an output turns out to need this node.
    std::vector<int> inputs;
    for (const Tensor& x : node->inputs) inputs.push_back(written_.at(x).slot);
    for (std::size_t i = 0; i < results.size(); ++i) {
      Slot failed = slot_for(node->types[i]);
      failed.problem = error.what();
      results[i] = {add("", inputs, failed), ir::axis_range(std::ssize(failed.shape))};
    }
  }
  for (const Tensor& output : ir::outputs_of(node))
    written_[output] = results[ir::index_of(output)];
}

bool Writer::is_constant(const Tensor& x) {
  const auto is_written = [&](const ir::Node& node) { return written_.contains({node, 0}); };
  for (const ir::NodePtr& node : ir::topological_order({x}, is_written)) {
    if (!is_written(*node)) write(node);
  }
  return written_.at(x).slot == kAbsent;
}

Written Writer::operator()(const Tensor& x) {
  return is_constant(x) ? Written{stored(x), ir::axis_range(x.ndim())} : written_.at(x);
}

Layout Writer::layout_of(const Tensor& x) {
  Layout layout = is_constant(x) ? Layout() : written_.at(x).layout;
  for (const int axis : ir::axis_range(x.ndim())) {
    if (ir::contains(layout, axis)) continue;
    const auto filler = std::ranges::find(layout, kFiller);
    if (filler != layout.end()) {
      *filler = axis;
    } else {
      layout.insert(layout.begin() + std::min<std::ptrdiff_t>(axis, std::ssize(layout)), axis);
    }
  }
  return layout;
}

int Writer::constant(const Array& value, Scaling scaling) {
  return new_slot({is_floating(value.dtype()) ? float32 : value.dtype(),
                   {value.shape().begin(), value.shape().end()},
                   std::move(scaling),
                   value});
}

int Writer::stored(const Tensor& constant) {
  const std::optional<quantization::Dequantized> x = on_grid(constant);
  if (!x) return this->constant(value_of(constant));
  Scaling scaling = scaling_of(x->grid);
  if (!x->is_narrow()) {
    // In float64, a bias can become the same int32 again.
    const Tensor scale = x->grid.spread(ir::cast(x->grid.scale, float64), constant.shape());
    return this->constant(value_of(ir::cast(x->grid.centred(x->integers), float64) * scale));
  }
  const DType dtype = draft_.bytes;
  if (x->integers.dtype() == dtype) return this->constant(value_of(x->integers), scaling);
  const Tensor flipped =
      ir::cast(ir::cast(x->integers, int32) + (dtype == int8 ? -128 : 128), dtype);
  return this->constant(value_of(flipped), with_other_sign(scaling, dtype));
}

int Writer::reshaped(int source, const Shape& shape) {
  if (slot(source).shape == shape) return source;
  if (reshape_sources_.contains(source)) return reshaped(reshape_sources_.at(source), shape);
  // One run-time size can be left for the operator to find.
  Shape wanted = shape;
  const auto open = std::ranges::find_if_not(wanted, &Size::is_static);
  if (open != wanted.end() && std::all_of(open + 1, wanted.end(), std::mem_fn(&Size::is_static)))
    *open = -1;
  const int result = add("RESHAPE", {source, sizes(wanted)}, like(source, shape));
  reshape_sources_[result] = source;
  return result;
}

int Writer::laid_out(const Tensor& x, const Layout& layout) {
  if (is_constant(x)) return stored(viewed(x, layout));
  const Written now = written_.at(x);
  const Shape shape = arranged(x.shape(), layout, Size(1));
  const std::vector<int> from = long_axes(x.shape(), now.layout);
  const std::vector<int> to = long_axes(x.shape(), layout);
  if (from == to) return reshaped(now.slot, shape);
  const bool is_direct = !ir::contains(layout, kFiller) &&
                         std::ranges::is_permutation(now.layout, layout) &&
                         layout.size() <= kMostTransposedAxes;
  if (is_direct)
    return converted("TRANSPOSE", now.slot, like(now.slot, shape),
                     ir::positions_in(now.layout, layout));
  if (to.size() > kMostTransposedAxes)
    ir::fail<Error>("TFLite transposes at most {} axes", kMostTransposedAxes);
  const int source = reshaped(now.slot, ir::picked(x.shape(), from));
  return reshaped(converted("TRANSPOSE", source, like(source, ir::picked(x.shape(), to)),
                            ir::positions_in(from, to)),
                  shape);
}

int Writer::with_sign(int bytes, DType dtype) {
  const Slot& own = slot(bytes);
  if (own.dtype == dtype || itemsize(own.dtype) != 1) return bytes;
  return converted("QUANTIZE", bytes, {dtype, own.shape, with_other_sign(own.scaling, dtype)});
}

int Writer::plain(const Tensor& x, const Layout& layout) {
  const int source = laid_out(x, layout);
  if (!slot(source).is_quantized()) return source;
  if (!is_floating(x.dtype())) return with_sign(source, x.dtype());
  return converted("DEQUANTIZE", source, {float32, slot(source).shape});
}

int Writer::movable(const Tensor& x, const Layout& layout) {
  const int source = laid_out(x, layout);
  return slot(source).scaling.scales.size() > 1 ? plain(x, layout) : source;
}

Tensor Writer::size(const Size& size) {
  const auto number = [](std::int64_t value) {
    return ir::filled({int32, {}}, static_cast<double>(value));
  };
  const auto factor = [&](const ir::Atom& atom) {
    if (atom.kind == ir::Atom::Kind::quotient)
      return floor_divide(this->size(atom.first), this->size(atom.second));
    if (atom.kind == ir::Atom::Kind::positive_part) return maximum(this->size(atom.first), 0);
    if (!symbols_.contains(atom.symbol))
      ir::fail<Error>("sizes that depend on data cannot be written");
    return symbols_.at(atom.symbol);
  };
  Tensor total = number(ir::Polynomial::constant_of(size));
  for (const ir::Term& term : ir::Polynomial::terms_of(size)) {
    Tensor product = number(term.coefficient);
    for (const ir::Atom& atom : term.factors)
      product = ir::is_filled_with(product, 1) ? factor(atom) : product * factor(atom);
    total = ir::is_filled_with(total, 0) ? product : total + product;
  }
  return total;
}

int Writer::sizes(const Shape& sizes) {
  if (ir::is_static(sizes)) return constant(Array::from(ir::value_of(sizes, {})).astype(int32));
  Tensors parts;
  for (const Size& each : sizes) parts.push_back(ir::reshape(size(each), {1}));
  return plain(ir::concatenate(parts, 0));
}

int Writer::margins(const PadWidths& widths) {
  Tensors rows;
  for (const auto& [before, after] : widths) rows.push_back(stack({size(before), size(after)}));
  return plain(stack(rows));
}

int Writer::output(const Tensor& x) {
  int result = plain(x);
  if (slot(result).data || ir::contains(graph_.inputs, result) ||
      ir::contains(graph_.outputs, result)) {
    const Shape shape = slot(result).shape;
    result = add("RESHAPE", {result, sizes(shape)}, like(result, shape));
  }
  return graph_.outputs.emplace_back(result);
}

Subgraph Writer::finish(const std::vector<int>& outputs) {
  graph_.outputs = outputs;
  return fused(graph_);
}

}  // namespace croton::tflite
