#include "import/data_sizes.hpp"

#include "croton/elementwise.hpp"
#include "croton/operators.hpp"
#include "ir/build.hpp"
#include "values/extents.hpp"

namespace croton::onnx {
namespace {

constexpr std::string_view kExactly = "measure";
constexpr std::string_view kAtLeastZero = "measure from 0";
/// Looking at this many scalars counts as a node.
constexpr double kScalarsPerNode = 16;

std::string key_for(std::string_view operation, const Tensors& operands) {
  std::string key(operation);
  for (const Tensor& x : operands)
    key += fmt::format(" {}", ir::node_of(x).serial + ir::index_of(x));
  return key;
}

/// Unlike the size's text, this tells all symbols apart.
std::string key_for(const Size& size) {
  return ir::spell(size, {[](const ir::Symbol& symbol) {
                     return fmt::format("<{} {} {}>", symbol.id, symbol.name.size(), symbol.name);
                   }});
}

Size size_in(const Tensor& scalar) { return ir::node_of(scalar).get<ir::OneSize>().size; }

}  // namespace

DataSizes::Body::~Body() {
  for (; sizes_.order_.size() > kept_; sizes_.order_.pop_back())
    sizes_.made_.erase(sizes_.order_.back());
}

Tensor DataSizes::once(std::string_view operation, const Tensors& operands,
                       const std::function<Tensor()>& make) {
  std::string key = key_for(operation, operands);
  if (const auto found = made_.find(key); found != made_.end()) return found->second;
  const Tensor result = make();
  made_.emplace(order_.emplace_back(std::move(key)), result);
  return result;
}

Tensor DataSizes::as_scalar(const Size& size) {
  return once("size " + key_for(size), {}, [&] { return ir::size_value(size); });
}

Tensor DataSizes::as_measured(const Tensor& scalar) {
  const auto found = made_.find(key_for(kExactly, {scalar}));
  return found != made_.end() ? found->second : scalar;
}

bool DataSizes::can_take_apart(const ir::Node& node) {
  if (node.types.size() != 1 || !is_few(node.types[0].shape)) return false;
  if (node.op == ir::Op::constant || node.op == ir::Op::size || node.op == ir::Op::map) return true;
  if (node.op == ir::Op::after) return node.inputs[0].shape() == node.types[0].shape;
  const std::size_t sources = moved_inputs(node);
  const auto is_numeric = [&](const Tensor& indices) {
    const Known* found = knowledge_.find(indices);
    return found != nullptr && found->is_numeric() && !found->uses_shared;
  };
  return sources > 0 && ir::is_static(ir::sizes_of(node)) &&
         std::ranges::all_of(node.inputs, [](const Tensor& x) { return is_few(x.shape()); }) &&
         std::ranges::all_of(ir::part(node.inputs, sources), is_numeric);
}

Tensors DataSizes::picked(const Tensor& x) {
  if (x.ndim() == 0) return {as_measured(x)};
  const Shape flat{x.size()};
  budget_.spend(static_cast<double>(flat[0].value()) / kScalarsPerNode);
  Tensors elements;
  for (std::int64_t i = 0; i < flat[0].value(); ++i) {
    elements.push_back(as_measured(once(fmt::format("element {} of", i), {x}, [&] {
      return ir::reshape(ir::slice(ir::reshape(x, flat), ir::Region::along(flat, 0, i, 1)), {});
    })));
  }
  return elements;
}

Tensors DataSizes::mapped(const ir::Node& node, const ScalarsOf& scalars_of) {
  std::vector<Tensors> columns;
  columns.reserve(node.inputs.size());
  for (const Tensor& input : node.inputs) columns.push_back(scalars_of(input));
  const ir::Type type{node.types[0].dtype, {}};
  const std::string operation =
      fmt::format("{} to {}", node.attributes.scalar->name, name_of(type.dtype));
  Tensors elements;
  for (std::size_t i = 0; i < columns[0].size(); ++i) {
    Tensors operands;
    for (const Tensors& column : columns) operands.push_back(column[i]);
    const Known* test =
        node.attributes.scalar == &ir::kWhere ? knowledge_.find(operands[0]) : nullptr;
    if (test != nullptr && test->is_numeric()) {
      elements.push_back(operands[test->array.values<bool>()[0] ? 1 : 2]);
      continue;
    }
    elements.push_back(as_measured(once(operation, operands, [&] {
      return ir::make_node(*node.primitive, operands, node.attributes, type);
    })));
  }
  return elements;
}

Tensors DataSizes::taken_apart(const ir::Node& node, const ScalarsOf& scalars_of) {
  if (node.op == ir::Op::size) return {as_scalar(node.get<ir::OneSize>().size)};
  if (node.op == ir::Op::after) return scalars_of(node.inputs[0]);
  if (node.op == ir::Op::map) return mapped(node, scalars_of);
  Tensors elements;
  if (node.op == ir::Op::constant) {
    const Array& array = ir::array_of(node);
    for (std::int64_t i = 0; i < array.size(); ++i) {
      const runtime::Number number = runtime::load(array, i);
      elements.push_back(
          once(fmt::format("{} {} {}", name_of(array.dtype()), number.integer, number.real), {},
               [&] { return ir::literal(number, array.dtype()); }));
    }
    return elements;
  }
  Tensors table;
  ir::Arrays indices;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    if (i < moved_inputs(node)) {
      table = ir::joined(std::move(table), scalars_of(node.inputs[i]));
    } else {
      indices.push_back(knowledge_.find(node.inputs[i])->array);
    }
  }
  for (const std::int64_t position : positions_moved(node, indices))
    elements.push_back(table[position]);
  return elements;
}

Tensors DataSizes::scalars(const Tensor& x) {
  ir::TensorMap<Tensors> parts;
  const auto scalars_of = [&](const Tensor& tensor) {
    const Tensors* found = parts.find(tensor);
    return found != nullptr ? *found : picked(tensor);
  };
  const auto stays_whole = [&](const ir::Node& node) { return !can_take_apart(node); };
  for (const ir::NodePtr& node : ir::topological_order({x}, stays_whole)) {
    if (stays_whole(*node)) continue;
    Tensors elements = taken_apart(*node, scalars_of);
    budget_.spend(static_cast<double>(elements.size() + 1) / kScalarsPerNode);
    parts[ir::output_of(node)] = std::move(elements);
  }
  return scalars_of(x);
}

std::optional<Size> DataSizes::value_of(const Tensor& scalar) {
  const Known* found = knowledge_.find(scalar);
  return found != nullptr ? std::optional(sizes_in(*found)[0]) : std::nullopt;
}

std::optional<Size> DataSizes::known(const Tensor& count) {
  const std::optional<Size> size = value_of(count);
  return size ? size : value_of(scalars(count)[0]);
}

Size DataSizes::exactly(const Tensor& count, const std::optional<Size>& most, Tensors& effects) {
  if (const std::optional<Size> size = known(count)) return *size;
  const Tensor scalar = scalars(count)[0];
  return size_in(once(kExactly, {scalar}, [&] {
    if (const auto found = made_.find(key_for(kAtLeastZero, {scalar})); found != made_.end()) {
      // That size serves, and a measure that needs no room refuses a negative value.
      effects.push_back(ir::output_of(ir::as_symbol(ir::measure(minimum(scalar, 0), 0))->measure));
      return found->second;
    }
    if (!most) return as_scalar(ir::measure_in(scalar));
    const Tensor fits = ir::check(
        scalar <= *most, fmt::format("a size from data is more than its limit, {}", most->text()));
    return as_scalar(ir::measure(ir::after(minimum(scalar, *most), {fits}), *most));
  }));
}

Size DataSizes::within(const Tensor& count, const Size& most) {
  const Tensor scalar = scalars(count)[0];
  if (const std::optional<Size> size = value_of(scalar); size && size->is_static()) return *size;
  return size_in(
      once("measure within", {scalar}, [&] { return as_scalar(ir::measure(scalar, most)); }));
}

Size DataSizes::at_least_zero(const Tensor& count) {
  if (const std::optional<Size> size = known(count)) return maximum(*size, Size(0));
  const Tensor scalar = scalars(count)[0];
  return size_in(
      once(kAtLeastZero, {scalar}, [&] { return as_scalar(ir::measure_in(maximum(scalar, 0))); }));
}

}  // namespace croton::onnx
