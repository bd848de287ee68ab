#include "common.hpp"
#include "croton/nn.hpp"

namespace croton::python {
namespace {

// A layer is made by NAME_new or NAME_from_params.

template <class Layer, class... Parameters>
void bind_new(const Binder& bind, const std::string& name) {
  bind((name + "::new").c_str(),
       +[](const Parameters&... given) { return handle_of(Layer(given...)); });
}
template <class Layer, class... Parameters>
void bind_from_params(const Binder& bind, const std::string& name) {
  bind((name + "::from_params").c_str(),
       +[](const Parameters&... given) { return handle_of(Layer::from_params(given...)); });
}

void bind_initializers(const Binder& bind) {
  namespace init = nn::init;
  CROTON_BIND_APPLIED(init::constant);
  CROTON_BIND_APPLIED(init::uniform);
  CROTON_BIND_APPLIED(init::normal);
  CROTON_BIND_APPLIED(init::truncated_normal);
  CROTON_BIND_APPLIED(init::xavier_uniform);
  CROTON_BIND_APPLIED(init::xavier_normal);
  CROTON_BIND_APPLIED(init::kaiming_uniform);
  CROTON_BIND_APPLIED(init::kaiming_normal);
  CROTON_BIND_APPLIED(init::orthogonal);
}

}  // namespace

void bind_layers(const Binder& bind) {
  using Int = std::int64_t;
  using Extents = std::vector<Int>;
  using namespace nn;
  bind_new<Linear, Int, Int, LinearOptions>(bind, "Linear");
  bind_from_params<Linear, Param, Param>(bind, "Linear");
  bind_new<Embedding, Int, Int, EmbeddingOptions>(bind, "Embedding");
  bind_from_params<Embedding, Param, EmbeddingOptions>(bind, "Embedding");
  bind_new<Dropout, double, DropoutOptions>(bind, "Dropout");
  bind_new<Flatten, int>(bind, "Flatten");
  bind_new<LayerNorm, Extents, NormOptions>(bind, "LayerNorm");
  bind_from_params<LayerNorm, Param, Param, NormOptions>(bind, "LayerNorm");
  bind_new<RMSNorm, Extents, NormOptions>(bind, "RMSNorm");
  bind_from_params<RMSNorm, Param, NormOptions>(bind, "RMSNorm");
  bind_new<GroupNorm, Int, Int, NormOptions>(bind, "GroupNorm");
  bind_from_params<GroupNorm, Int, Param, Param, NormOptions>(bind, "GroupNorm");
  bind_new<MultiheadAttention, Int, Int, AttentionOptions>(bind, "MultiheadAttention");

  bind(
      "ChannelNorm::new", +[](bool across_batch, Int size, const ChannelNormOptions& options) {
        return across_batch ? handle_of(BatchNorm(size, options))
                            : handle_of(InstanceNorm(size, options));
      });
  bind(
      "ChannelNorm::from_params",
      +[](bool across_batch, const Param& weight, const Param& bias, const Param& mean,
          const Param& var, const ChannelNormOptions& options) {
        return across_batch
                   ? handle_of(BatchNorm::from_params(weight, bias, mean, var, options))
                   : handle_of(InstanceNorm::from_params(weight, bias, mean, var, options));
      });

  using nn::detail::Convolution;
  bind(
      "Conv::new", +[](int rank, bool transposed, Int in, Int out, const PerAxis& kernel,
                       const ConvLayerOptions& options) {
        return handle_of(Convolution({rank, transposed}, in, out, kernel, options, {}));
      });
  bind(
      "Conv::from_params", +[](int rank, bool transposed, const Param& weight, const Param& bias,
                               const ConvLayerOptions& options) {
        return handle_of(Convolution({rank, transposed}, weight, bias, options, {}));
      });

  using nn::detail::Cell;
  using nn::detail::Recurrent;
  bind(
      "Recurrent::new", +[](int cell, Int input, Int hidden, const RecurrentOptions& options) {
        return handle_of(Recurrent(static_cast<Cell>(cell), input, hidden, options, {}));
      });
  bind(
      "Recurrent::from_params",
      +[](int cell, const Params& params, const RecurrentOptions& options) {
        return handle_of(Recurrent(static_cast<Cell>(cell), params, options, {}));
      });
  bind(
      "Recurrent::forward",
      +[](const ModulePtr& self, const Operand& x, const RecurrentCall& given) {
        const RecurrentResult result = dynamic_cast<const Recurrent&>(*self)(x, given);
        return write_tuple(result.output, result.hidden, or_none(result.cell));
      });
  bind(
      "MultiheadAttention::from_params",
      +[](const Params& params, Int heads, const AttentionOptions& options) {
        return handle_of(MultiheadAttention::from_params(params, heads, options));
      });
  bind(
      "MultiheadAttention::forward",
      +[](const ModulePtr& self, const Operand& query, const Operand& key, const Operand& value,
          const AttentionCall& given) {
        return dynamic_cast<const MultiheadAttention&>(*self)(query, key, value, given);
      });
  bind_initializers(bind);
}

}  // namespace croton::python
