#include "gpu/rank_algorithms.hpp"

namespace croton::passes {
namespace {

using cudnn::Limit;
using spatial::Slide;

/// Implicit matrix products come first: they need little memory, and round as a plain sum does.
/// Going backward, "small" is the slowest of them.
int place_of(const cudnn::Algorithm& algorithm) {
  constexpr std::string_view kOrder[] = {"deterministic",      "none",     "small",      "large",
                                         "winograd_non_fused", "winograd", "fft_tiling", "fft"};
  if (algorithm.direction == "fwd" && algorithm.alias == "small") return -1;
  return static_cast<int>(std::ranges::find(kOrder, algorithm.alias) - std::begin(kOrder));
}

bool provably_exceeds(const Size& size, const Size& most) {
  return ir::provably_nonnegative(size - most - 1);
}

bool provably_breaks(const Limit& limit, const spatial::Slides& slides) {
  return std::ranges::any_of(slides, [&](const Slide& slide) {
    switch (limit.kind) {
      case Limit::Kind::unit_stride: return slide.stride != 1;
      case Limit::Kind::undilated: return slide.dilation != 1;
      case Limit::Kind::padding_below_filter:
        return provably_exceeds(slide.before, slide.length - 1);
      case Limit::Kind::padded_input_at_most:
        return provably_exceeds(slide.size + 2 * slide.before, limit.sizes[0]);
      case Limit::Kind::filter_at_most: return provably_exceeds(slide.length, limit.sizes[0]);
      case Limit::Kind::square_filter: break;
    }
    return ir::provably_differ(slide.length, slides[0].length) ||
           (slide.length.is_static() && !ir::contains(limit.sizes, slide.length.value()));
  });
}

struct Verdict {
  /// Empty if the algorithm is allowed.
  std::string obstacle;
  bool doubtful = false;
};

Verdict judge(const cudnn::Algorithm& algorithm, const ConvolutionProblem& problem) {
  const int ndim = static_cast<int>(problem.slides.size());
  const std::string_view dtype = name_of(problem.dtype);
  const std::string_view precision = name_of(problem.dtype == float64 ? float64 : float32);
  if (ndim == 3 && !algorithm.works_in_3d()) return {"does not work in 3-D"};
  if (algorithm.configuration(dtype, precision, ndim) == nullptr)
    return {fmt::format("does not take {} in {}-D", dtype, ndim)};
  if (problem.deterministic && !algorithm.deterministic) return {"is not deterministic"};
  if (problem.channels_last && uses_transform(algorithm)) return {"is not for tensor cores"};
  Verdict verdict;
  for (const Limit& limit : algorithm.limits) {
    const bool applies = (limit.ndim == 0 || limit.ndim == ndim) &&
                         (limit.precision.empty() || limit.precision == precision);
    if (!applies || !provably_breaks(limit, problem.slides)) continue;
    if (limit.confirmed) return {"needs " + limit.text()};
    verdict.doubtful = true;
  }
  return verdict;
}

}  // namespace

bool uses_transform(const cudnn::Algorithm& algorithm) {
  return algorithm.alias.starts_with("fft") || algorithm.alias.starts_with("winograd");
}

std::string Ranking::allowed_text() const {
  std::string text;
  for (const cudnn::Algorithm* algorithm : allowed)
    text += (text.empty() ? "" : ", ") + algorithm->alias;
  return text;
}

std::string Ranking::excluded_text() const {
  std::map<std::string, std::string> aliases;
  for (const auto& [alias, reason] : excluded)
    aliases[reason] += (aliases[reason].empty() ? "" : ", ") + alias;
  std::string text;
  for (const auto& [reason, names] : aliases) text += fmt::format("; not {} ({})", names, reason);
  return text;
}

Ranking rank_algorithms(const cudnn::Definitions& tables, const ConvolutionProblem& problem) {
  Ranking ranking;
  std::multimap<std::pair<bool, int>, const cudnn::Algorithm*> by_place;
  for (const cudnn::Algorithm& algorithm : tables.algorithms(problem.direction)) {
    const Verdict verdict = judge(algorithm, problem);
    if (verdict.obstacle.empty()) {
      by_place.emplace(std::pair(verdict.doubtful, place_of(algorithm)), &algorithm);
    } else {
      ranking.excluded.push_back({algorithm.alias, verdict.obstacle});
    }
  }
  for (const auto& [place, algorithm] : by_place) ranking.allowed.push_back(algorithm);
  return ranking;
}

}  // namespace croton::passes
