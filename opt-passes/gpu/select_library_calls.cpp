#include "gpu/select_library_calls.hpp"

#include <set>

#include "control/control.hpp"
#include "gpu/libraries.hpp"
#include "gpu/rank_algorithms.hpp"
#include "host/environment.hpp"
#include "ir/rewrite.hpp"
#include "spatial/conv_primitives.hpp"

namespace croton::passes {

using namespace ir;
using spatial::Slide;
using spatial::Slides;

namespace {

#include "gpu/c/calls.inc"

const Primitive kLibrary{"library", Op::library};
constexpr int kTensorCoreChannels = 8;

/// A ct_lib_windows, whose sizes may be known only at run time.
struct Call {
  int kind = CT_LIB_POOLING;
  DType dtype = float32;
  Size batch;
  Size channels;
  Size filters;
  std::int64_t groups = 1;
  Slides slides;
  int choice = CT_LIB_HEURISTIC;
  std::vector<int> algorithms;
  bool channels_last = false;
  bool may_spread_nan = false;

  Shape fields(const LibraryOptions& options) const {
    Shape all{kind, static_cast<int>(dtype), slides.size(), batch, channels, filters, groups};
    for (const Slide& slide : slides) {
      all.insert(all.end(), {slide.size, slide.count, slide.length, slide.before, slide.stride,
                             slide.dilation});
    }
    all.resize(offsetof(ct_lib_windows, tf32) / sizeof(std::int64_t));
    all.insert(all.end(),
               {options.tf32 ? 1 : 0, channels_last ? 1 : 0, options.deterministic ? 1 : 0, choice,
                options.workspace_limit.value_or(-1), algorithms.size()});
    all.insert(all.end(), algorithms.begin(), algorithms.end());
    all.resize(sizeof(ct_lib_windows) / sizeof(std::int64_t));
    return all;
  }
};

/// cuDNN has no 1-D: a dense tensor is the same with one more axis of length 1.
Slides with_two_axes(Slides slides) {
  if (slides.size() == 1) slides.insert(slides.begin(), {.size = 1, .count = 1, .length = 1});
  return slides;
}

/// The windows that cuDNN finds, padding both ends by `before`.
Size symmetric_count(const Slide& slide) {
  return (slide.size + 2 * slide.before - slide.span()) / slide.stride + 1;
}

bool is_empty(const Node& node) {
  return contains(node.types[0].shape, 0) ||
         std::ranges::any_of(node.inputs, [](const Tensor& x) { return contains(x.shape(), 0); });
}

/// Takes from `slide` the padding that cuDNN cannot add, and gives that, as a slide over the input.
Slide split_padding(Slide& slide) {
  Slide margin{.size = slide.size};
  if (slide.before == slide.after || symmetric_count(slide) == slide.count) return margin;
  const Size common = minimum(slide.before, slide.after);
  margin.before = slide.before - common;
  margin.after = slide.after - common;
  slide.size = margin.before + slide.size + margin.after;
  slide.before = slide.after = common;
  return margin;
}

/// Whether cuDNN's pooling has the same windows, and divides by the same numbers.
bool pools_alike(const Slide& slide, bool counts_padding) {
  const Size overhang =
      (slide.count - 1) * slide.stride + slide.length - (slide.before + slide.size + slide.after);
  return slide.dilation == 1 && symmetric_count(slide) == slide.count &&
         provably_nonnegative(slide.length - 1 - slide.before) &&
         (!counts_padding || slide.before == slide.after || provably_nonnegative(-overhang));
}

Tensor library_node(const Tensors& operands, const std::function<Tensor(const Tensors&)>& compute,
                    LibraryCall call) {
  const Tensors parameters = placeholders(types_of(operands));
  const Tensor result = compute(parameters);
  return output_of(new_node(kLibrary, operands,
                            {.typed = std::move(call), .bodies = {{parameters, {result}}}},
                            {type_of(result)}));
}

class Selector {
 public:
  explicit Selector(const LibraryOptions& options)
      : options_(options),
        is_named_(options.conv_algorithm != "heuristic" && options.conv_algorithm != "timed") {
    if (is_named_) require_known_name();
  }

  Graph run(const Graph& graph) {
    return rewrite(graph, [&](const NodePtr& node, const NodePtr&) -> Tensors {
      if (is_control_flow(node->op)) {
        std::vector<Graph> bodies;
        for (const Graph& body : node->attributes.bodies) bodies.push_back(run(body));
        return outputs_of(with_bodies(node, std::move(bodies)));
      }
      if (node->op != Op::composite || !is_floating(node->types[0].dtype) || is_empty(*node))
        return {};
      if (node->primitive == &spatial::kConv) return convolve(*node, CT_LIB_CONVOLUTION, "fwd");
      if (node->primitive == &spatial::kConvKernelGradient)
        return convolve(*node, CT_LIB_FILTER_GRADIENT, "bwd_filter");
      if (node->primitive == &spatial::kConvInputGradient)
        return convolve(*node, CT_LIB_DATA_GRADIENT, "bwd_data");
      if (node->primitive == &spatial::kMaxPool || node->primitive == &spatial::kAvgPool)
        return pool(*node);
      return {};
    });
  }

  /// A name need not exist in all three directions, but it must serve some convolution.
  void require_name_used() const {
    if (!name_used_ && first_unnamed_)
      fail_at<CompileError>(first_unnamed_->first, first_unnamed_->second);
  }

 private:
  void require_known_name() const {
    const cudnn::Definitions newest = cudnn::definitions(INT64_MAX);
    std::set<std::string> aliases;
    for (const char* direction : {"fwd", "bwd_filter", "bwd_data"}) {
      for (const cudnn::Algorithm& algorithm : newest.algorithms(direction))
        aliases.insert(algorithm.alias);
    }
    if (aliases.contains(options_.conv_algorithm)) return;
    std::string names = "heuristic, timed";
    for (const std::string& alias : aliases) names += ", " + alias;
    throw CompileError(
        fmt::format("conv_algorithm must be one of {}, not '{}'", names, options_.conv_algorithm));
  }

  /// cuDNN is opened only for a graph that has work for it.
  const cudnn::Definitions& tables() {
    if (tables_) return *tables_;
    const std::int64_t installed =
        options_.for_another_machine ? 0 : runtime::gpu::installed_cudnn_version();
    tables_ = cudnn::definitions(installed == 0 ? INT64_MAX : installed);
    if (installed != 0 && !tables_->notice.empty()) runtime::warn_once(tables_->notice);
    if (installed == 0 && !options_.for_another_machine)
      title_ = "generated kernels, since cuDNN is not installed; with ";
    title_ += fmt::format("cuDNN {}", tables_->version);
    return *tables_;
  }

  /// Fills in the call's algorithms, and says why.
  std::string choose(Call& call, std::string_view direction) {
    const Ranking ranking = rank_algorithms(
        tables(), {direction, call.dtype, call.slides, options_.deterministic, call.channels_last});
    const std::string& name = options_.conv_algorithm;
    for (const cudnn::Algorithm* algorithm : ranking.allowed) {
      const bool leads = algorithm->alias == name;
      call.algorithms.insert(leads ? call.algorithms.begin() : call.algorithms.end(),
                             algorithm->value);
      if (leads) call.choice = CT_LIB_NAMED;
    }
    const std::string limit =
        options_.workspace_limit ? fmt::format(" within {} bytes", *options_.workspace_limit) : "";
    if (call.choice == CT_LIB_NAMED) {
      name_used_ = true;
      return fmt::format("{} {}: {}{}, as named", title_, direction, name, limit);
    }
    call.may_spread_nan = std::ranges::any_of(
        ranking.allowed, [](const cudnn::Algorithm* a) { return uses_transform(*a); });
    std::string reasons = ranking.excluded_text();
    if (is_named_) reasons += check_missing_name(ranking, direction);
    if (ranking.allowed.empty())
      return fmt::format("generated kernels, as no {} algorithm is left{}", direction, reasons);
    if (name == "timed") call.choice = CT_LIB_TIMED;
    return fmt::format(
        "{} {}: {} among {}{}{}", title_, direction,
        name == "timed" ? "the fastest when timed" : "the first by cuDNN's heuristic",
        ranking.allowed_text(), limit, reasons);
  }

  /// Throws if the direction has the named algorithm, which is thus ruled out.
  std::string check_missing_name(const Ranking& ranking, std::string_view direction) {
    const std::string& name = options_.conv_algorithm;
    const auto excluded = std::ranges::find(ranking.excluded, name, &Ranking::Exclusion::alias);
    const bool exists = excluded != ranking.excluded.end();
    const std::string message = fmt::format(
        "cuDNN {}'s {} algorithm '{}' {}; {}", tables().version, direction, name,
        exists ? excluded->reason : "does not exist",
        ranking.allowed.empty() ? "no other can work, so leave the choice to 'heuristic'"
                                : "these can work: " + ranking.allowed_text());
    if (exists) fail<CompileError>("{}", message);
    if (!first_unnamed_) first_unnamed_.emplace(current_origin(), message);
    return fmt::format("; {} has no '{}'", direction, name);
  }

  bool uses_tensor_cores(DType dtype) const {
    return runtime::is_half(dtype) || (dtype == float32 && options_.tf32);
  }

  Tensors convolve(const Node& node, int kind, std::string_view direction) {
    spatial::Convolution conv = spatial::Convolution::of(node.attributes);
    Slides margins;
    for (Slide& slide : conv.slides) margins.push_back(split_padding(slide));
    // A transposed convolution may end in elements that no window reaches.
    const auto differs = [](const Slide& s) {
      return provably_differ(symmetric_count(s), s.count);
    };
    if (std::ranges::any_of(conv.slides, differs)) return {};

    const bool gives_input = kind == CT_LIB_DATA_GRADIENT;
    const Shape& result = node.types[0].shape;
    const Shape& input = gives_input ? result : node.inputs[0].shape();
    const Shape& output =
        kind == CT_LIB_CONVOLUTION ? result : node.inputs[gives_input ? 0 : 1].shape();
    Call call{kind,        node.types[0].dtype,       input[0], input[1], output[1],
              conv.groups, with_two_axes(conv.slides)};
    // Tensor cores want the channels last. Given any other order, cuDNN transposes at every call.
    call.channels_last = uses_tensor_cores(call.dtype) && !is_named_ && conv.groups == 1 &&
                         call.slides.size() == 2 && call.filters % kTensorCoreChannels == 0;
    const std::string name = choose(call, direction);
    const bool is_redone_for_nan =
        (conv.product == &kMaskedChain && !call.algorithms.empty()) || call.may_spread_nan;
    const int channel_axis = call.channels_last ? static_cast<int>(result.size()) - 1 : 1;
    const auto laid_out = [&](const Tensor& x) { return move_axis(x, 1, channel_axis); };
    const auto plain = [&](const Tensor& x) { return move_axis(x, channel_axis, 1); };

    const Tensor value = plain(library_node(
        {laid_out(gives_input ? node.inputs[0] : spatial::padded(node.inputs[0], margins)),
         laid_out(node.inputs[1])},
        [&](const Tensors& in) {
          const Tensor first = plain(in[0]);
          const Tensor second = plain(in[1]);
          if (kind == CT_LIB_CONVOLUTION) return laid_out(conv.output(first, second));
          return laid_out(gives_input ? conv.input_gradient(first, second)
                                      : conv.kernel_gradient(first, second));
        },
        {.arguments = call.fields(options_),
         .choice = call.channels_last ? name + "; channels last" : name,
         .doubt = is_redone_for_nan ? Doubt::nan : Doubt::none,
         .insists = call.choice == CT_LIB_NAMED,
         .mixed_axis = kind != CT_LIB_FILTER_GRADIENT && conv.groups == 1 ? channel_axis : -1}));
    return {gives_input ? slice(value, spatial::interior(result, margins)) : value};
  }

  Tensors pool(const Node& node) {
    const auto [slides, counts_padding] = spatial::pooling_of(node);
    const bool is_max = node.primitive == &spatial::kMaxPool;
    const auto is_alike = [&](const Slide& slide) { return pools_alike(slide, counts_padding); };
    // Generated kernels follow whatever layout the convolutions around them have.
    if (!std::ranges::all_of(slides, is_alike) || uses_tensor_cores(node.types[0].dtype)) return {};

    const char* mean = counts_padding ? "average_inc_pad" : "average_exc_pad";
    const char* alias = is_max ? "max" : mean;
    const std::string& mode = tables().aliases.at("cudnnPoolingMode_t").at(alias);
    const Shape& shape = node.inputs[0].shape();
    const Shape leading = part(shape, 0, shape.size() - slides.size());
    const Size channels = leading.empty() ? 1 : leading.back();
    const Call call{.dtype = node.types[0].dtype,
                    .batch = leading.empty() ? 1 : product(part(leading, 0, leading.size() - 1)),
                    .channels = channels,
                    .filters = channels,
                    .slides = with_two_axes(slides),
                    .algorithms = {tables().enums.at("cudnnPoolingMode_t").at(mode)}};
    return {library_node(node.inputs,
                         [&](const Tensors& in) {
                           return output_of(
                               new_node(*node.primitive, in, node.attributes, node.types));
                         },
                         {.arguments = call.fields(options_),
                          .choice = fmt::format("{} pooling: {}", title_, alias),
                          .doubt = is_max ? Doubt::lowest : Doubt::none})};
  }

  const LibraryOptions& options_;
  bool is_named_;
  std::optional<cudnn::Definitions> tables_;
  std::string title_;
  bool name_used_ = false;
  /// The error of the first convolution whose direction lacks the named algorithm.
  std::optional<std::pair<Origin, std::string>> first_unnamed_;
};

}  // namespace

Graph select_library_calls(const Graph& graph, const LibraryOptions& options) {
  Selector selector(options);
  Graph result = selector.run(graph);
  selector.require_name_used();
  return result;
}

bool insists_on_algorithm(const Node& node) {
  return node.op == Op::library && node.get<LibraryCall>().insists;
}

std::optional<int> mixed_channel_axis(const Node& node) {
  if (node.op != Op::library || node.get<LibraryCall>().mixed_axis < 0) return std::nullopt;
  return node.get<LibraryCall>().mixed_axis;
}

}  // namespace croton::passes
