#include "croton/nn/layers.hpp"

#include "croton/derivatives.hpp"
#include "croton/manipulation.hpp"
#include "croton/operators.hpp"
#include "nn/parts.hpp"
#include "spatial/sliding.hpp"

namespace croton::nn {
namespace {

/// A weight and a bias, which start as the options say or else by the weight's fan-in.
template <class Options>
void declare_affine(const Module& layer, const Extents& shape, std::int64_t outputs,
                    const Options& options, const Params& given = {}) {
  const init::Initializer usual =
      default_init(std::max<std::int64_t>(runtime::element_count(ir::part(shape, 1)), 1));
  Variables variables(layer, given, options.dtype);
  variables.parameter("weight", shape, options.weight_init ? options.weight_init : usual);
  variables.parameter("bias", {outputs}, options.bias_init ? options.bias_init : usual,
                      options.bias);
}

const char* title_of(detail::ConvKind kind) {
  return ir::intern(fmt::format("Conv{}{}d", kind.transposed ? "Transpose" : "", kind.rank));
}

/// `pad`'s name for a padding mode.
std::string pad_mode(const std::string& mode) {
  if (mode == "reflect") return mode;
  if (mode == "replicate") return "edge";
  if (mode == "circular") return "wrap";
  ir::fail<Error>("padding_mode must be 'zeros', 'reflect', 'replicate' or 'circular', not '{}'",
                  mode);
}

Tensor padded(const Tensor& x, const Tensor& weight, const ConvLayerOptions& options) {
  spatial::Slides slides = spatial::make_slides(ir::part(weight.shape(), 2), options.stride,
                                                options.padding, options.dilation);
  const Tensor fitted = spatial::fit_slides(x, slides, options.padding);
  PadWidths widths(2, {0, 0});
  for (const spatial::Slide& slide : slides) widths.emplace_back(slide.before, slide.after);
  return pad(fitted, widths, {.mode = pad_mode(options.padding_mode)});
}

}  // namespace

Linear::Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options,
               Site site)
    : Linear() {
  const ir::PublicCall call("Linear", site);
  require_size("in_features", in_features);
  require_size("out_features", out_features);
  declare_affine(*this, {out_features, in_features}, out_features, options);
}

Linear Linear::from_params(const Param& weight, const Param& bias, Site site) {
  const ir::PublicCall call("Linear", site);
  const Params given{{"weight", weight}, {"bias", bias}};
  const Extents shape = shape_of(given, "weight", 2);
  Linear layer;
  declare_affine(layer, shape, shape[0], LinearOptions(), given);
  return layer;
}

Tensor Linear::forward(const Operand& x) const {
  const ir::PublicCall call("Linear", x.site());
  const Tensor weight = get("weight");
  return affine(with_features(accepted(x, weight.dtype()), -1, weight.shape(1)), weight,
                get("bias"));
}

detail::Convolution::Convolution(ConvKind kind, ConvLayerOptions options, Site site)
    : Module(title_of(kind)), kind_(kind), options_(std::move(options)) {
  const ir::PublicCall call(title_of(kind), site);
  // The initialisers need not outlive the constructor.
  options_.weight_init = options_.bias_init = nullptr;
  Contents::of(*this).output_axis = kind.transposed ? 1 : 0;
  require_size("groups", options_.groups);
  spatial::make_slides(Shape(kind.rank, 1), options_.stride, options_.padding, options_.dilation);
  const auto extra = spatial::expand(options_.output_padding, kind.rank, "output padding", 0);
  if (!kind.transposed && std::ranges::max(extra) > 0) {
    ir::fail<Error>("only a transposed convolution takes output_padding");
  }
  if (options_.padding_mode == "zeros") return;
  pad_mode(options_.padding_mode);
  if (kind.transposed) ir::fail<Error>("a transposed convolution pads only with zeros");
}

detail::Convolution::Convolution(ConvKind kind, std::int64_t in_channels, std::int64_t out_channels,
                                 const PerAxis& kernel_size, const ConvLayerOptions& options,
                                 Site site)
    : Convolution(kind, options, site) {
  const ir::PublicCall call(title_of(kind), site);
  require_size("in_channels", in_channels);
  require_size("out_channels", out_channels);
  if (in_channels % options.groups != 0 || out_channels % options.groups != 0) {
    ir::fail<ShapeError>("{} groups must divide both {} and {} channels", options.groups,
                         in_channels, out_channels);
  }
  const Extents channels = kind.transposed ? Extents{in_channels, out_channels / options.groups}
                                           : Extents{out_channels, in_channels / options.groups};
  declare_affine(*this,
                 ir::joined(channels, spatial::expand(kernel_size, kind.rank, "kernel size", 1)),
                 out_channels, options);
}

detail::Convolution::Convolution(ConvKind kind, const Param& weight, const Param& bias,
                                 const ConvLayerOptions& options, Site site)
    : Convolution(kind, options, site) {
  const ir::PublicCall call(title_of(kind), site);
  const Params given{{"weight", weight}, {"bias", bias}};
  const Extents shape = shape_of(given, "weight", kind.rank + 2);
  declare_affine(*this, shape, kind.transposed ? shape[1] * options.groups : shape[0], options,
                 given);
}

Tensor detail::Convolution::forward(const Operand& x) const {
  const ir::PublicCall call(title_of(kind_), x.site());
  const Tensor weight = get("weight");
  if (x.ndim() != weight.ndim()) {
    ir::fail<ShapeError>("the input needs axes for the batch, the channels and {} more, but is {}",
                         kind_.rank, ir::describe(x));
  }
  const Tensor input = accepted(x, weight.dtype());
  const ConvLayerOptions& o = options_;
  Tensor result;
  if (kind_.transposed) {
    result = conv_transpose(input, weight,
                            {o.stride, o.padding, o.output_padding, o.dilation, o.groups});
  } else if (o.padding_mode == "zeros") {
    result = conv(input, weight, {o.stride, o.padding, o.dilation, o.groups});
  } else {
    result = conv(padded(input, weight, o), weight, {o.stride, Padding(), o.dilation, o.groups});
  }
  const Tensor bias = get("bias");
  return bias.defined() ? result + expand_dims(bias, ir::axis_range(1, kind_.rank + 1)) : result;
}

void Embedding::set_padding(std::optional<std::int64_t> index, std::int64_t rows) {
  if (!index) return;
  if (*index < -rows || *index >= rows) {
    ir::fail<IndexError>("padding_idx {} is out of range for {} rows", *index, rows);
  }
  padding_idx_ = (*index + rows) % rows;
}

Embedding::Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim,
                     const EmbeddingOptions& options, Site site)
    : Embedding() {
  const ir::PublicCall call("Embedding", site);
  require_size("num_embeddings", num_embeddings);
  require_size("embedding_dim", embedding_dim);
  set_padding(options.padding_idx, num_embeddings);
  Variables(*this, {}, options.dtype)
      .parameter("weight", {num_embeddings, embedding_dim},
                 options.weight_init ? options.weight_init : init::normal());
  if (!padding_idx_) return;
  const Shared weight(get("weight"));
  const Array values = weight.get_value();
  const std::size_t row = values.nbytes() / num_embeddings;
  std::fill_n(static_cast<char*>(values.data()) + *padding_idx_ * row, row, 0);
  weight.set_value(values);
}

Embedding Embedding::from_params(const Param& weight, const EmbeddingOptions& options, Site site) {
  const ir::PublicCall call("Embedding", site);
  const Params given{{"weight", weight}};
  const Extents shape = shape_of(given, "weight", 2);
  Embedding layer;
  layer.set_padding(options.padding_idx, shape[0]);
  Variables(layer, given, options.dtype).parameter("weight", shape, nullptr);
  return layer;
}

Tensor Embedding::forward(const Operand& x) const {
  const ir::PublicCall call("Embedding", x.site());
  functions::require_integers(x, "indices");
  const Tensor weight = get("weight");
  const Tensor indices = ir::checked_index(x, weight.shape(0));
  Tensor rows = ir::gather(weight, {indices});
  if (!padding_idx_) return rows;
  return where(expand_dims(indices == *padding_idx_, -1), stop_gradient(rows), rows);
}

Dropout::Dropout(double p, DropoutOptions options, Site site)
    : Module("Dropout"), p_(p), options_(std::move(options)) {
  const ir::PublicCall call("Dropout", site);
  require_fraction("p", p);
}

Tensor Dropout::forward(const Operand& x) const {
  const ir::PublicCall call("Dropout", x.site());
  if (!is_floating(x.dtype())) {
    ir::fail<DTypeError>("needs floats, not {}: convert them with astype", name_of(x.dtype()));
  }
  return dropped(x, training() ? p_ : 0, options_.shared_axes);
}

Tensor Flatten::forward(const Operand& x) const {
  const ir::PublicCall call("Flatten", x.site());
  const int start = ir::normal_axis(start_axis_, x.ndim());
  return ir::reshape(
      x, ir::joined(ir::part(x.shape(), 0, start), {ir::product(ir::part(x.shape(), start))}));
}

}  // namespace croton::nn
