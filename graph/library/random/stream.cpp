// Streams: their state, and the checking of their arguments.

#include "croton/creation.hpp"
#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "croton/indexing.hpp"
#include "croton/manipulation.hpp"
#include "croton/ordering.hpp"
#include "functions/arguments.hpp"
#include "random/state.hpp"

namespace croton::random {
namespace {

Array pair_of(std::uint64_t seed, std::uint64_t calls) {
  return Array::from(std::vector{seed, calls});
}

DType integer_type(std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(int64);
  if (!is_integer(dtype)) ir::fail<DTypeError>("dtype must be an integer, not {}", name_of(dtype));
  return dtype;
}

bool is_number(const Tensor& x, double value) {
  return ir::is_weak(x) && ir::is_filled_with(x, value);
}

/// A parameter in the type that its sampler computes in. It must broadcast to the draw's shape.
Tensor fitted(const Tensor& x, const Noise& noise, DType dtype = float64) {
  const Tensor converted = ir::convert(x, dtype);
  return x.ndim() == 0 ? converted : ir::stretch(converted, noise.shape());
}

Tensor sampled(const Noise& noise, Tensors parameters, const Sampler& sample) {
  for (Tensor& parameter : parameters) parameter = fitted(parameter, noise);
  return sample(noise, parameters);
}

}  // namespace

DType float_type(std::optional<DType> wanted, const Tensors& parameters) {
  const DType dtype = wanted.value_or(
      parameters.empty() ? float64 : ir::quotient_type(ir::common_type(parameters)));
  if (!is_floating(dtype)) ir::fail<DTypeError>("dtype must be a float, not {}", name_of(dtype));
  return dtype;
}

Tensor as_count(const Tensor& count, std::optional<DType> wanted) {
  if (wanted && is_floating(*wanted)) return ir::cast(count, *wanted);
  return ir::cast(where(isnan(count), -1, count), integer_type(wanted));
}

Stream::State::State(std::uint64_t seed)
    : value(shared(pair_of(seed, 0), "random_state")),
      advance(ir::default_update(value, value + pair_of(0, 1))) {}

Noise Stream::State::draw(const std::optional<Shape>& wanted, const Tensors& parameters) {
  std::vector<Shape> shapes;
  for (const Tensor& parameter : parameters) shapes.push_back(parameter.shape());
  const Shape shape = wanted ? *wanted : ir::common_shape(shapes);
  const Tensors checks = ir::require_valid(shape);
  const Tensor now = key.defined() ? ir::after(stack({key, zeros_like(key)}), checks)
                                   : ir::after(value, ir::joined({advance}, checks));
  const Tensor own = ir::elementwise("philox", {now[0], now[1], Operand(draws++)});
  return Noise(own, shape).fork(ir::salt());
}

const Shared& Stream::State::stored() const {
  if (key.defined()) ir::fail<Error>("a keyed stream has no state: give it another key");
  return value;
}

Tensor Stream::State::reals(const SampleOptions& options, const Tensors& parameters,
                            const Sampler& sample) {
  return ir::cast(sampled(draw(options.shape, parameters), parameters, sample),
                  float_type(options.dtype, parameters));
}

Tensor Stream::State::counts(const SampleOptions& options, Tensors parameters,
                             const Sampler& sample) {
  for (Tensor& parameter : parameters) parameter = stop_gradient(parameter);
  return as_count(sampled(draw(options.shape, parameters), parameters, sample), options.dtype);
}

Stream::Stream(std::uint64_t seed) : state_(std::make_shared<State>(seed)) {}

Stream Stream::keyed(const Operand& key) {
  const ir::PublicCall call("keyed", key.site());
  const Tensor& seed = key;
  if (!is_integer(seed.dtype()) || seed.ndim() != 0) {
    ir::fail<DTypeError>("the key must be an integer scalar, not {}", ir::describe(seed));
  }
  Stream stream;
  stream.state_->key = ir::cast(seed, uint64);
  return stream;
}

void Stream::seed(std::uint64_t seed) const {
  if (state_ == nullptr) {
    random::seed(seed);
  } else {
    state_->stored().set_value(pair_of(seed, 0));
  }
}

Shared Stream::state() const { return current()->stored(); }

Tensor Stream::uniform(const std::optional<Shape>& shape, const UniformOptions& options,
                       Site site) const {
  const ir::PublicCall call("uniform", site);
  const DType dtype = float_type(options.dtype, {options.low, options.high});
  const Noise noise = current()->draw(shape, {options.low, options.high});
  const Tensor low = fitted(options.low, noise, dtype);
  const Tensor high = fitted(options.high, noise, dtype);
  if (is_number(options.low, 0) && is_number(options.high, 1)) return noise.uniform(dtype);
  const DType working = ir::working_type(dtype);
  const Tensor start = ir::cast(low, working);
  // In two halves, because high - low may overflow.
  const Tensor half = (0.5 * ir::cast(high, working) - 0.5 * start) * noise.uniform(working);
  const Tensor x = ir::cast(start + half + half, dtype);
  return where((x >= high) & (low < high), nextafter(high, low), x);
}

Tensor Stream::normal(const std::optional<Shape>& shape, const NormalOptions& options,
                      Site site) const {
  const ir::PublicCall call("normal", site);
  const DType dtype = float_type(options.dtype, {options.loc, options.scale});
  const DType working = ir::working_type(dtype);
  const Noise noise = current()->draw(shape, {options.loc, options.scale});
  const Tensor x = fitted(options.scale, noise, working) * noise.normal(working);
  return ir::cast(fitted(options.loc, noise, working) + x, dtype);
}

Tensor Stream::truncated_normal(const Operand& low, const Operand& high,
                                const SampleOptions& options) const {
  const ir::PublicCall call("truncated_normal", low.site());
  const Noise noise = current()->draw(options.shape, {low, high});
  return ir::cast(sample_truncated_normal(noise, fitted(low, noise), fitted(high, noise)),
                  float_type(options.dtype, {low, high}));
}

Tensor Stream::exponential(const Operand& scale, const SampleOptions& options) const {
  const ir::PublicCall call("exponential", scale.site());
  const DType dtype = float_type(options.dtype, {scale});
  const Noise noise = current()->draw(options.shape, {scale});
  const Tensor x = noise.exponential(ir::working_type(dtype));
  return ir::cast(fitted(scale, noise, x.dtype()) * x, dtype);
}

Tensor Stream::gamma(const Operand& a, const SampleOptions& options) const {
  const ir::PublicCall call("gamma", a.site());
  const Noise noise = current()->draw(options.shape, {a});
  return ir::cast(sample_gamma(noise, fitted(a, noise)), float_type(options.dtype, {a}));
}

Tensor Stream::beta(const Operand& a, const Operand& b, const SampleOptions& options) const {
  const ir::PublicCall call("beta", a.site());
  const Noise noise = current()->draw(options.shape, {a, b});
  return ir::cast(sample_beta(noise, fitted(a, noise), fitted(b, noise)),
                  float_type(options.dtype, {a, b}));
}

Tensor Stream::integers(const Operand& low, const Operand& high,
                        const SampleOptions& options) const {
  const ir::PublicCall call("integers", low.site());
  functions::require_integers(low, "low");
  functions::require_integers(high, "high");
  const Noise noise = current()->draw(options.shape, {low, high});
  return sample_integers(noise, fitted(low, noise, low.dtype()), fitted(high, noise, high.dtype()),
                         integer_type(options.dtype));
}

Tensor Stream::bernoulli(const Operand& p, const SampleOptions& options) const {
  const ir::PublicCall call("bernoulli", p.site());
  const Noise noise = current()->draw(options.shape, {p});
  return ir::cast(sample_bernoulli(noise, fitted(p, noise)), options.dtype.value_or(bool_));
}

Tensor Stream::binomial(const Operand& n, const Operand& p, const SampleOptions& options) const {
  const ir::PublicCall call("binomial", n.site());
  const Noise noise = current()->draw(options.shape, {n, p});
  return as_count(sample_binomial(noise, fitted(n, noise), fitted(p, noise)), options.dtype);
}

Tensor Stream::categorical(const Operand& logits, const CategoricalOptions& options) const {
  const ir::PublicCall call("categorical", logits.site());
  const int last = logits.ndim() - 1;
  const Tensor rows = ir::move_axis(logits, ir::normal_axis(options.axis, logits.ndim()), last);
  const Tensor row = ir::zeros_of({bool_, ir::part(rows.shape(), 0, last)});
  const Noise noise = current()->draw(options.shape, {row});
  const Tensor indices = ir::conform(sample_categorical(noise, ir::convert(rows, float64)),
                                     noise.shape(), "the logits must broadcast to the shape");
  return ir::cast(indices, integer_type(options.dtype));
}

Tensor Stream::permutation(const Operand& x, int axis) const {
  const ir::PublicCall call("permutation", x.site());
  const std::optional<Size> count = functions::as_size(x);
  const Size length = count ? *count : x.shape(ir::normal_axis(axis, x.ndim()));
  const Tensor order = argsort(current()->draw(Shape{length}, {}).bits());
  return count ? order : take(x, order, {.axis = axis});
}

}  // namespace croton::random
