#include <algorithm>

#include "croton/error.hpp"
#include "editor.hpp"

namespace croton::cudnn {
namespace {

template <class Items, class Item>
bool selects(const Items& wanted, const Item& item) {
  return std::empty(wanted) || std::ranges::find(wanted, item) != wanted.end();
}

const Algorithm* find_alias(const std::vector<Algorithm>& algorithms, std::string_view alias) {
  const auto found = std::ranges::find(algorithms, alias, &Algorithm::alias);
  return found == algorithms.end() ? nullptr : &*found;
}

}  // namespace

std::string Limit::text() const {
  std::string numbers;
  for (const std::int64_t size : sizes) {
    const std::string number = std::to_string(size);
    numbers += (numbers.empty() ? "" : " or ") + number;
    if (kind == Kind::square_filter) numbers += "x" + number;
  }
  const std::string scope = (ndim == 0 ? "" : " in " + std::to_string(ndim) + "-D") +
                            (precision.empty() ? "" : " with sums in " + precision);
  switch (kind) {
    case Kind::unit_stride: return "a stride of 1" + scope;
    case Kind::undilated: return "no dilation" + scope;
    case Kind::padding_below_filter: return "less padding than the filter's length" + scope;
    case Kind::padded_input_at_most: return "a padded input of at most " + numbers + scope;
    case Kind::filter_at_most: return "a filter of at most " + numbers + scope;
    case Kind::square_filter: break;
  }
  return "a filter of " + numbers + scope;
}

const Configuration* Algorithm::configuration(std::string_view dtype, std::string_view precision,
                                              int ndim) const {
  const auto found = std::ranges::find_if(configurations, [&](const Configuration& listed) {
    return listed.dtype == dtype && listed.precision == precision && listed.ndim == ndim;
  });
  return found == configurations.end() ? nullptr : &*found;
}

bool Algorithm::works_in_3d() const {
  return std::ranges::count(configurations, 3, &Configuration::ndim) > 0;
}

const std::vector<Algorithm>& Definitions::algorithms(std::string_view direction) const {
  const auto found = algorithms_.find(direction);
  if (found == algorithms_.end()) {
    throw Error("cudnn: the direction must be 'fwd', 'bwd_filter' or 'bwd_data', not '" +
                std::string(direction) + "'");
  }
  return found->second;
}

bool Definitions::supports(std::string_view direction, std::string_view alias,
                           std::string_view dtype, std::string_view precision, int ndim) const {
  const Algorithm* algorithm = find_alias(algorithms(direction), alias);
  return algorithm != nullptr && algorithm->configuration(dtype, precision, ndim) != nullptr;
}

bool Definitions::is_deterministic(std::string_view direction, std::string_view alias) const {
  const Algorithm* algorithm = find_alias(algorithms(direction), alias);
  return algorithm != nullptr && algorithm->deterministic;
}

Definitions definitions(std::int64_t version) {
  // The major version counts thousands up to version 8, and ten thousands since.
  const std::int64_t major = version / (version < 10000 ? 1000 : 10000);
  if (major < versions().front().major) {
    throw Error("cudnn.definitions: there are no tables before version 5, and " +
                std::to_string(version) +
                " is older. Give what cudnnGetVersion() gives, such as 7605 or 91900");
  }
  Definitions result;
  Editor editor(result);
  for (const Version& next : versions()) {
    if (next.major > major) break;
    next.edit(editor);
    result.version = next.major;
  }
  if (major > result.version) {
    result.notice = "cuDNN " + std::to_string(major) +
                    " is newer than Croton's tables, so those of version " +
                    std::to_string(result.version) + " are used";
  }
  return result;
}

void Editor::add_constants(const std::string& type, const std::string& prefix,
                           std::initializer_list<Constant> constants) {
  for (const auto& [suffix, value, alias] : constants) {
    const std::string name = prefix + std::string(suffix);
    definitions_.enums[type][name] = value;
    if (!alias.empty()) definitions_.aliases[type][std::string(alias)] = name;
  }
}

void Editor::add_algorithms(const std::string& direction,
                            std::initializer_list<Constant> constants) {
  static const std::map<std::string, std::pair<std::string, std::string>> kSpellings = {
      {"fwd", {"cudnnConvolutionFwdAlgo_t", "CUDNN_CONVOLUTION_FWD_ALGO_"}},
      {"bwd_filter", {"cudnnConvolutionBwdFilterAlgo_t", "CUDNN_CONVOLUTION_BWD_FILTER_ALGO_"}},
      {"bwd_data", {"cudnnConvolutionBwdDataAlgo_t", "CUDNN_CONVOLUTION_BWD_DATA_ALGO_"}}};
  const auto& [type, prefix] = kSpellings.at(direction);
  add_constants(type, prefix, constants);
  for (const auto& [suffix, value, alias] : constants) {
    if (alias.empty()) continue;
    definitions_.algorithms_[direction].push_back(
        {direction, std::string(alias), prefix + std::string(suffix), value});
  }
}

std::vector<Algorithm*> Editor::select(const Rows& rows) {
  std::vector<Algorithm*> selected;
  for (auto& [direction, algorithms] : definitions_.algorithms_) {
    for (Algorithm& algorithm : algorithms) {
      if (selects(rows.directions, direction) && selects(rows.aliases, algorithm.alias))
        selected.push_back(&algorithm);
    }
  }
  return selected;
}

void Editor::mark_nondeterministic(const Rows& rows) {
  for (Algorithm* algorithm : select(rows)) algorithm->deterministic = false;
}

void Editor::allow(const Rows& rows, std::initializer_list<Configuration> configurations,
                   std::initializer_list<int> ndims) {
  for (Algorithm* algorithm : select(rows)) {
    for (const int ndim : ndims) {
      for (const Configuration& configuration : configurations)
        algorithm->configurations.emplace_back(configuration).ndim = ndim;
    }
  }
}

void Editor::limit(const Rows& rows, std::initializer_list<Limit> limits) {
  for (Algorithm* algorithm : select(rows))
    algorithm->limits.insert(algorithm->limits.end(), limits);
}

void Editor::lift(const Rows& rows, Limit::Kind kind) {
  for (Algorithm* algorithm : select(rows))
    std::erase_if(algorithm->limits, [&](const Limit& limit) { return limit.kind == kind; });
}

void Editor::doubt(const Rows& rows, std::initializer_list<Limit::Kind> kinds) {
  for (Algorithm* algorithm : select(rows)) {
    for (Limit& limit : algorithm->limits)
      limit.confirmed = limit.confirmed && !selects(kinds, limit.kind);
  }
}

}  // namespace croton::cudnn
