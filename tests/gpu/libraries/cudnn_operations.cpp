// Computes a graph of cuDNN's operations one after another, in doubles.

#include <cmath>

#include "cudnn_graph.hpp"

namespace croton::stand_in {
namespace {

using runtime::Odometer;
using Values = std::vector<double>;

const Extents& shape_of(const Descriptor& x) { return x.numbers.at(CUDNN_ATTR_TENSOR_DIMENSIONS); }
const Extents& strides_of(const Descriptor& x) { return x.numbers.at(CUDNN_ATTR_TENSOR_STRIDES); }
std::int64_t name_of(const Descriptor& x) { return x.number(CUDNN_ATTR_TENSOR_UNIQUE_ID); }
DType dtype_of(const Descriptor& x) {
  return dtype_numbered(static_cast<int>(x.number(CUDNN_ATTR_TENSOR_DATA_TYPE)));
}

std::int64_t reach_of(const Descriptor& x) {
  std::int64_t reach = 1;
  for (std::size_t axis = 0; axis < shape_of(x).size(); ++axis)
    reach += (shape_of(x)[axis] - 1) * strides_of(x)[axis];
  return reach;
}

/// Dense, but with 0 along the axes of length 1.
Extents spread_strides(const Descriptor& x) {
  Extents strides = runtime::dense_strides(shape_of(x));
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    strides[axis] *= shape_of(x)[axis] > 1 ? 1 : 0;
  return strides;
}

double pointwise(std::int64_t mode, double x, double b, double t) {
  switch (mode) {
    case CUDNN_POINTWISE_ADD: return x + b;
    case CUDNN_POINTWISE_SUB: return x - b;
    case CUDNN_POINTWISE_MUL: return x * b;
    case CUDNN_POINTWISE_DIV: return x / b;
    case CUDNN_POINTWISE_EXP: return std::exp(x);
    case CUDNN_POINTWISE_LOG: return std::log(x);
    case CUDNN_POINTWISE_CMP_GE: return x >= b ? 1 : 0;
    case CUDNN_POINTWISE_BINARY_SELECT: return t != 0 ? x : b;
    default: return x;
  }
}

class Run {
 public:
  Run(Places places, std::map<std::int64_t, Values> numbers)
      : places_(std::move(places)), values_(std::move(numbers)) {}

  void apply(const Descriptor& operation) {
    switch (operation.kind) {
      case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR: return map(operation);
      case CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR: return reduce(operation);
      case CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR: return multiply(operation);
      default: return transpose(operation);
    }
  }

 private:
  const Values& read(const Descriptor& x) {
    const auto [entry, is_new] = values_.try_emplace(name_of(x));
    if (!is_new) return entry->second;
    const Values stored = read_values(places_.at(name_of(x)), dtype_of(x), reach_of(x));
    for (Odometer at(shape_of(x)); !at.done(); at.advance())
      entry->second.push_back(stored[at.offset(strides_of(x))]);
    return entry->second;
  }

  void write(const Descriptor& y, const Values& values) {
    values_[name_of(y)] = values;
    if (y.number(CUDNN_ATTR_TENSOR_IS_VIRTUAL) != 0) return;
    void* host = on_host(places_.at(name_of(y)), reach_of(y) * itemsize(dtype_of(y)));
    for (Odometer at(shape_of(y)); !at.done(); at.advance())
      write_value(host, dtype_of(y), at.offset(strides_of(y)), values[at.position()]);
  }

  void map(const Descriptor& operation) {
    const Descriptor& how = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR);
    const Descriptor& y = operation.part(CUDNN_ATTR_OPERATION_POINTWISE_YDESC);
    const auto operand = [&](int name) {
      Values spread(runtime::element_count(shape_of(y)));
      if (!operation.parts.contains(name)) return spread;
      const Values& values = read(operation.part(name));
      const Extents strides = spread_strides(operation.part(name));
      for (Odometer at(shape_of(y)); !at.done(); at.advance())
        spread[at.position()] = values[at.offset(strides)];
      return spread;
    };
    Values x = operand(CUDNN_ATTR_OPERATION_POINTWISE_XDESC);
    const Values b = operand(CUDNN_ATTR_OPERATION_POINTWISE_BDESC);
    const Values t = operand(CUDNN_ATTR_OPERATION_POINTWISE_TDESC);
    const std::int64_t mode = how.number(CUDNN_ATTR_POINTWISE_MODE);
    for (Odometer at(shape_of(y)); !at.done(); at.advance()) {
      const std::int64_t i = at.position();
      x[i] = mode == CUDNN_POINTWISE_GEN_INDEX
                 ? static_cast<double>(at.index()[how.number(CUDNN_ATTR_POINTWISE_AXIS)])
                 : pointwise(mode, x[i], b[i], t[i]);
    }
    write(y, x);
  }

  void reduce(const Descriptor& operation) {
    const Descriptor& x = operation.part(CUDNN_ATTR_OPERATION_REDUCTION_XDESC);
    const Descriptor& y = operation.part(CUDNN_ATTR_OPERATION_REDUCTION_YDESC);
    const bool adds =
        operation.part(CUDNN_ATTR_OPERATION_REDUCTION_DESC).number(CUDNN_ATTR_REDUCTION_OPERATOR) ==
        CUDNN_REDUCE_TENSOR_ADD;
    const Values& terms = read(x);
    const Extents strides = spread_strides(y);
    Values totals(runtime::element_count(shape_of(y)), adds ? 0 : -HUGE_VAL);
    for (Odometer at(shape_of(x)); !at.done(); at.advance()) {
      double& total = totals[at.offset(strides)];
      total = adds ? total + terms[at.position()] : std::fmax(total, terms[at.position()]);
    }
    write(y, totals);
  }

  void multiply(const Descriptor& operation) {
    const Descriptor& c = operation.part(CUDNN_ATTR_OPERATION_MATMUL_CDESC);
    const Values& a = read(operation.part(CUDNN_ATTR_OPERATION_MATMUL_ADESC));
    const Values& b = read(operation.part(CUDNN_ATTR_OPERATION_MATMUL_BDESC));
    const std::int64_t depth = shape_of(operation.part(CUDNN_ATTR_OPERATION_MATMUL_ADESC)).back();
    const std::int64_t rows = shape_of(c)[2];
    const std::int64_t columns = shape_of(c)[3];
    Values sums(runtime::element_count(shape_of(c)));
    for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
      for (std::int64_t k = 0; k < depth; ++k)
        sums[i] += a[i / columns * depth + k] *
                   b[(i / columns / rows * depth + k) * columns + i % columns];
    }
    write(c, sums);
  }

  /// The only reshape that fused attention has.
  void transpose(const Descriptor& operation) {
    const Descriptor& x = operation.part(CUDNN_ATTR_OPERATION_RESHAPE_XDESC);
    const Descriptor& y = operation.part(CUDNN_ATTR_OPERATION_RESHAPE_YDESC);
    const Values& values = read(x);
    Extents strides = spread_strides(x);
    std::swap(strides[2], strides[3]);
    Values swapped;
    for (Odometer at(shape_of(y)); !at.done(); at.advance())
      swapped.push_back(values[at.offset(strides)]);
    write(y, swapped);
  }

  Places places_;
  /// Dense, by identifier.
  std::map<std::int64_t, Values> values_;
};

}  // namespace

std::function<void()> work_of(const Descriptor& graph, const Places& places) {
  const std::vector<Descriptor>& operations = graph.parts.at(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  std::map<std::int64_t, Values> numbers;
  for (const Descriptor& operation : operations) {
    for (const auto& [name, parts] : operation.parts) {
      const Descriptor& x = parts[0];
      if (x.kind == CUDNN_BACKEND_TENSOR_DESCRIPTOR && x.number(CUDNN_ATTR_TENSOR_IS_BY_VALUE) != 0)
        numbers[name_of(x)] = {*static_cast<const float*>(places.at(name_of(x)))};
    }
  }
  return [=] {
    Run run(places, numbers);
    for (const Descriptor& operation : operations) run.apply(operation);
  };
}

}  // namespace croton::stand_in
