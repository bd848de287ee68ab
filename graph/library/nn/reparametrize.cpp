// Weights that a layer computes from other variables.

#include <cmath>
#include <numeric>

#include "croton/derivatives.hpp"
#include "croton/elementwise.hpp"
#include "croton/linalg.hpp"
#include "croton/manipulation.hpp"
#include "croton/nn/normalization.hpp"
#include "croton/reductions.hpp"
#include "functions/moments.hpp"
#include "nn/parts.hpp"

namespace croton::nn {
namespace {

/// The parameter that is about to be replaced.
Variable plain_weight(Contents& contents, const std::string& name) {
  if (contents.derived.contains(name)) ir::fail<Error>("'{}' is normalised already", name);
  const Variable* found = contents.variable(name);
  if (found == nullptr || found->is_buffer || !found->value.defined() ||
      ir::op_of(found->value) != ir::Op::shared) {
    ir::fail<Error>("{} has no parameter '{}' of its own", contents.kind, name);
  }
  return *found;
}

/// `aliases` are the names that PyTorch's torch.nn.utils.parametrizations gives the new variables.
void replace_variable(Contents& contents, const std::string& name,
                      const std::vector<Variable>& replacements,
                      const std::vector<std::string>& aliases) {
  for (const Variable& added : replacements) {
    if (contents.variable(added.name) == nullptr) continue;
    ir::fail<Error>("{} already has a member '{}'", contents.kind, added.name);
  }
  std::erase_if(contents.variables, [&](const Variable& old) { return old.name == name; });
  for (std::size_t i = 0; i < replacements.size(); ++i) {
    contents.variables.push_back(replacements[i]);
    contents.aliases[fmt::format("parametrizations.{}.{}", name, aliases[i])] =
        replacements[i].name;
  }
}

int output_axis(const Contents& contents, const Variable& weight, std::optional<int> given) {
  return ir::normal_axis(given.value_or(weight.name == "weight" ? contents.output_axis : 0),
                         weight.value.ndim());
}

Tensor length_of(const Tensor& x, std::optional<int> axis) {
  if (!axis) return linalg::vector_norm(widened(x));
  return linalg::vector_norm(widened(x),
                             {.axis = ir::other_axes({*axis}, x.ndim()), .keepdims = true});
}

Tensor as_matrix(const Tensor& weight, int axis) {
  return reshape(ir::move_axis(widened(weight), axis, 0), {weight.shape(axis), -1});
}

/// First estimates of the leading singular vectors, so that a layer is usable before any training.
std::pair<Array, Array> singular_vectors(const Array& matrix, double eps) {
  constexpr int kIterations = 15;
  const std::int64_t columns = matrix.shape()[1];
  const Array left = init::normal()({matrix.shape()[0]}).astype(float64);
  const Array right = Array::zeros(float64, {columns});
  const auto u = left.values<double>();
  const auto v = right.values<double>();
  const double* weights = matrix.values<double>().data();
  const auto normalize = [&](std::span<double> x) {
    const double length = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
    for (double& value : x) value /= std::max(length, eps);
  };
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    std::ranges::fill(v, 0);
    for (std::int64_t i = 0; i < left.size(); ++i) {
      for (std::int64_t j = 0; j < columns; ++j) v[j] += u[i] * weights[i * columns + j];
    }
    normalize(v);
    for (std::int64_t i = 0; i < left.size(); ++i)
      u[i] = std::inner_product(v.begin(), v.end(), weights + i * columns, 0.0);
    normalize(u);
  }
  return {left, right};
}

Tensor spectrally_normalized(Contents& contents, const SpectralNormOptions& options, int axis) {
  const Tensor weight = contents.variable(options.name + "_orig")->value;
  const Tensor old_u = contents.variable(options.name + "_u")->value;
  const Tensor old_v = contents.variable(options.name + "_v")->value;
  const Tensor matrix = as_matrix(weight, axis);
  const Tensor fixed = stop_gradient(matrix);
  const auto unit = [&](const Tensor& x) { return x / maximum(length_of(x, {}), options.eps); };
  Tensor u = widened(old_u);
  Tensor v = widened(old_v);
  Tensors effects;
  if (Module::training()) {
    // These are sums rather than products, so that autocast leaves them in float32.
    for (int iteration = 0; iteration < options.n_power_iterations; ++iteration) {
      v = unit(sum(fixed * expand_dims(u, 1), {.axis = 0}));
      u = unit(sum(fixed * v, {.axis = 1}));
    }
    effects = {ir::default_update(old_u, ir::cast(u, old_u.dtype())),
               ir::default_update(old_v, ir::cast(v, old_v.dtype()))};
  }
  const Tensor sigma = sum(u * sum(matrix * v, {.axis = 1}));
  return functions::guarded(ir::cast(widened(weight) / sigma, weight.dtype()), effects);
}

}  // namespace

void weight_norm(const Module& module, const WeightNormOptions& options, Site site) {
  const ir::PublicCall call("weight_norm", site);
  Contents& contents = Contents::of(module);
  const std::string& name = options.name;
  const Variable old = plain_weight(contents, name);
  std::optional<int> axis;
  if (options.axis) axis = ir::normal_axis(*options.axis, old.value.ndim());
  const Array lengths = evaluate(length_of(old.value, axis)).astype(old.value.dtype());
  replace_variable(contents, name,
                   {{name + "_g", shared(lengths, name + "_g"), false, old.frozen},
                    {name + "_v", old.value, false, old.frozen}},
                   {"original0", "original1"});
  contents.derived[name] = [name, axis](Contents& own) {
    const Tensor direction = own.variable(name + "_v")->value;
    const Tensor scale = widened(own.variable(name + "_g")->value) / length_of(direction, axis);
    return ir::cast(widened(direction) * scale, direction.dtype());
  };
}

void spectral_norm(const Module& module, const SpectralNormOptions& options, Site site) {
  const ir::PublicCall call("spectral_norm", site);
  require_size("n_power_iterations", options.n_power_iterations);
  require_positive("eps", options.eps);
  Contents& contents = Contents::of(module);
  const std::string& name = options.name;
  const Variable old = plain_weight(contents, name);
  const int axis = output_axis(contents, old, options.axis);
  const auto [u, v] =
      singular_vectors(evaluate(as_matrix(old.value, axis)).astype(float64), options.eps);
  replace_variable(contents, name,
                   {{name + "_orig", old.value, false, old.frozen},
                    {name + "_u", shared(u.astype(old.value.dtype()), name + "_u"), true},
                    {name + "_v", shared(v.astype(old.value.dtype()), name + "_v"), true}},
                   {"original", "0._u", "0._v"});
  contents.derived[name] = [options, axis](Contents& own) {
    return spectrally_normalized(own, options, axis);
  };
}

void weight_standardization(const Module& module, const StandardizationOptions& options,
                            Site site) {
  const ir::PublicCall call("weight_standardization", site);
  require_nonnegative("eps", options.eps);
  Contents& contents = Contents::of(module);
  const int axis = output_axis(contents, plain_weight(contents, options.name), options.axis);
  contents.derived[options.name] = [options, axis](Contents& own) {
    const Tensor weight = own.variable(options.name)->value;
    const Tensor values = widened(weight);
    const functions::Moments moments(values, ir::other_axes({axis}, weight.ndim()));
    return ir::cast(moments.normalized(options.eps), weight.dtype());
  };
}

}  // namespace croton::nn
