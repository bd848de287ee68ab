#include "nn/parts.hpp"

#include <cmath>

#include "croton/elementwise.hpp"
#include "croton/products.hpp"
#include "croton/random.hpp"
#include "croton/reductions.hpp"
#include "program/evaluator.hpp"

namespace croton::nn {
namespace {

ir::Type type_of(const Param& param) {
  if (const auto* tensor = std::get_if<Tensor>(&param)) return ir::type_of(*tensor);
  const auto& array = std::get<Array>(param);
  return {array.dtype(), {array.shape().begin(), array.shape().end()}};
}

}  // namespace

Extents shape_of(const Params& params, const std::string& name, std::optional<int> rank) {
  const auto found = params.find(name);
  if (found == params.end() || !is_given(found->second)) ir::fail<Error>("'{}' is missing", name);
  const ir::Type type = type_of(found->second);
  if (!ir::is_static(type.shape) || (rank && std::ssize(type.shape) != *rank)) {
    ir::fail<ShapeError>("'{}' must have {} of fixed size, but is {}", name,
                         rank == 1 ? "1 axis" : (rank ? fmt::format("{} axes", *rank) : "axes"),
                         ir::describe(type));
  }
  return ir::value_of(type.shape, {});
}

Variables::Variables(const Module& layer, const Params& given, DType dtype)
    : layer_(layer), left_(given), from_params_(!given.empty()), dtype_(dtype) {
  const auto first = std::ranges::find_if(given, is_given, &Params::value_type::second);
  if (first != given.end()) dtype_ = type_of(first->second).dtype;
  require_float(dtype_);
}

Param Variables::take(const std::string& name, const Extents& shape) {
  const auto found = left_.extract(name);
  if (!found || !is_given(found.mapped())) return {};
  const ir::Type type = type_of(found.mapped());
  if (type.dtype != dtype_) {
    ir::fail<DTypeError>("'{}' is {}, but other weights are {}: convert it with astype", name,
                         name_of(type.dtype), name_of(dtype_));
  }
  if (type.shape != Shape(shape.begin(), shape.end())) {
    ir::fail<ShapeError>("'{}' must have shape {}, not {}", name, runtime::describe(shape),
                         ir::describe(type.shape));
  }
  return found.mapped();
}

Array Variables::initial(const std::string& name, const Extents& shape,
                         const init::Initializer& first) const {
  const Array values = first(shape);
  if (values.shape() != shape) {
    ir::fail<ShapeError>("the initialiser of '{}' must give shape {}, not {}", name,
                         runtime::describe(shape), runtime::describe(values.shape()));
  }
  return values.dtype() == dtype_ ? values : values.astype(dtype_);
}

void Variables::parameter(const std::string& name, const Extents& shape,
                          const init::Initializer& first, bool wanted) {
  if (from_params_ && wanted && !left_.contains(name)) ir::fail<Error>("'{}' is missing", name);
  const bool is_new = wanted && !from_params_;
  layer_.add_parameter(name, is_new ? initial(name, shape, first) : take(name, shape));
}

void Variables::buffer(const std::string& name, const Extents& shape, double first, bool wanted) {
  const Param given = take(name, shape);
  layer_.add_buffer(
      name, wanted && !is_given(given) ? initial(name, shape, init::constant(first)) : given);
}

void Variables::finish() const {
  std::vector<std::string> names;
  for (const auto& [name, param] : left_) {
    if (is_given(param)) names.push_back(name);
  }
  if (!names.empty()) ir::fail<Error>("the layer has no place for {}", listing(names));
}

Tensor accepted(const Tensor& x, DType dtype, const char* role) {
  if (is_floating(x.dtype()) && x.dtype() != dtype && !ir::is_weak(x)) {
    ir::fail<DTypeError>(
        "the layer holds {1}, but {0} is {2}: convert it with astype(\"{1}\"), or the layer with "
        "cast(\"{2}\")",
        role, name_of(dtype), name_of(x.dtype()));
  }
  return ir::convert(x, dtype);
}

Tensor with_features(const Tensor& x, int axis, const Size& size, const char* role) {
  functions::require_rank_at_least(x, axis < 0 ? -axis : axis + 1);
  const int at = ir::normal_axis(axis, x.ndim());
  return functions::with_size(x, at, size,
                              fmt::format("axis {} of {} {} must have the layer's size {}", at,
                                          role, ir::describe(x), size.text()));
}

Tensor affine(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor product = inner(x, weight);
  return bias.defined() ? product + bias : product;
}

Tensor dropped(const Tensor& x, double p, const std::vector<int>& shared_axes) {
  Shape shape = x.shape();
  for (const int axis : ir::normal_axes(shared_axes, x.ndim())) shape[axis] = 1;
  if (p == 0) return x;
  const Tensor values = widened(x);
  const Tensor scale = ir::filled({values.dtype(), {}}, p < 1 ? 1 / (1 - p) : 0);
  // Choosing the factor, not the product, keeps masks out of the gradient.
  return ir::cast(values * where(random::bernoulli(1 - p, {.shape = shape}), scale, 0), x.dtype());
}

init::Initializer default_init(std::int64_t fan) {
  const double bound = 1 / std::sqrt(static_cast<double>(fan));
  return init::uniform(-bound, bound);
}

Array evaluate(const Tensor& x) { return ir::Evaluator(ir::define({}, {x}, {}, {}))({})[0]; }

void require_size(const char* name, std::int64_t value) {
  if (value < 1) ir::fail<ShapeError>("{} must be at least 1, not {}", name, value);
}

void require_fraction(const char* name, double value) {
  if (!(value >= 0 && value <= 1)) ir::fail<Error>("{} must be from 0 to 1, not {}", name, value);
}

void require_nonnegative(const char* name, double value) {
  if (!std::isfinite(value) || value < 0) {
    ir::fail<Error>("{} must be finite and at least 0, not {}", name, value);
  }
}

void require_positive(const char* name, double value) {
  if (!std::isfinite(value) || value <= 0) {
    ir::fail<Error>("{} must be finite and above 0, not {}", name, value);
  }
}

void require_float(DType dtype) {
  if (!is_floating(dtype)) ir::fail<DTypeError>("weights must be floats, not {}", name_of(dtype));
}

void require_plain_name(const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) {
    ir::fail<Error>("the name '{}' must not be empty or hold a dot", name);
  }
}

std::string listing(const std::vector<std::string>& names) {
  constexpr std::size_t kMostShown = 5;
  std::string text;
  for (const std::string& name : ir::part(names, 0, kMostShown)) {
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", name);
  }
  if (names.size() > kMostShown) text += fmt::format(" and {} more", names.size() - kMostShown);
  return text;
}

Array fitting(const Array& saved, const ir::Type& type, const std::string& name) {
  if (Shape(saved.shape().begin(), saved.shape().end()) != type.shape) {
    ir::fail<ShapeError>("'{}' has shape {} here, but {} in what is loaded", name,
                         ir::describe(type.shape), runtime::describe(saved.shape()));
  }
  if (saved.dtype() == type.dtype) return saved;
  if (!(is_floating(saved.dtype()) && is_floating(type.dtype)) &&
      !can_cast(saved.dtype(), type.dtype)) {
    ir::fail<DTypeError>("'{}' holds {} here, but {} in what is loaded", name, name_of(type.dtype),
                         name_of(saved.dtype()));
  }
  return saved.astype(type.dtype);
}

}  // namespace croton::nn
