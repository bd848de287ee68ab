// The state of modules, and files that hold the state of several things.

#include "croton/nn/checkpoints.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <charconv>

#include "ir/rewrite.hpp"
#include "nn/parts.hpp"

namespace croton::nn {
namespace {

constexpr int kVersion = 1;
constexpr const char* kVersionKey = "croton_checkpoint";
constexpr const char* kChecksumKey = "checksum";
/// Followed by a group's name, so that a group without arrays is known too.
constexpr std::string_view kGroupKey = "group.";

/// The entries whose names begin with `prefix`, without it.
template <class Value>
std::map<std::string, Value> under(const std::map<std::string, Value>& all,
                                   std::string_view prefix) {
  std::map<std::string, Value> found;
  for (const auto& [name, value] : all) {
    if (name.starts_with(prefix)) found.emplace(name.substr(prefix.size()), value);
  }
  return found;
}

template <class Value>
std::vector<std::string> names_of(const std::map<std::string, Value>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const auto& [name, value] : all) names.push_back(name);
  return names;
}

std::string checksum_of(const State& arrays) {
  std::uint64_t hash = 0;
  for (const auto& [name, array] : arrays) {
    const std::string title =
        fmt::format("{} {}{}", name, name_of(array.dtype()), runtime::describe(array.shape()));
    hash = XXH3_64bits_withSeed(title.data(), title.size(), hash);
    hash = XXH3_64bits_withSeed(array.data(), array.nbytes(), hash);
  }
  return fmt::format("{:016x}", hash);
}

Groups completed(Groups groups) {
  for (const auto& [name, group] : groups) require_plain_name(name);
  groups.try_emplace("random", random::global_stream());
  return groups;
}

Safetensors read_checkpoint(const std::string& path) {
  Safetensors file = load_safetensors(path);
  const auto found = file.metadata.find(kVersionKey);
  if (found == file.metadata.end()) {
    ir::fail<FormatError>("'{}' is no checkpoint: load plain weights with a module's load", path);
  }
  const std::string& text = found->second;
  int version = 0;
  std::from_chars(text.data(), text.data() + text.size(), version);
  if (version > kVersion) {
    ir::fail<FormatError>(
        "'{}' is from a newer Croton: it has checkpoint version {}, and this one reads up to {}",
        path, version, kVersion);
  }
  if (version < 1 || file.metadata[kChecksumKey] != checksum_of(file.arrays)) {
    ir::fail<FormatError>("'{}' is damaged: it fails its checksum", path);
  }
  return file;
}

}  // namespace

State Module::state() const {
  contents_->require_whole();
  State arrays;
  for (const auto& [name, value] : variables()) arrays[name] = Shared(value).get_value();
  return arrays;
}

LoadStateResult Module::load_state(const State& state, const LoadStateOptions& options,
                                   Site site) const {
  const ir::PublicCall call("load_state", site);
  State left = under(state, options.prefix);
  contents_->walk([&](const std::string& prefix, const Contents& contents) {
    for (const auto& [alias, name] : contents.aliases) {
      if (left.contains(prefix + name) || !left.contains(prefix + alias)) continue;
      left[prefix + name] = left.extract(prefix + alias).mapped();
    }
  });
  const NamedTensors all = variables();
  ir::TensorMap<Array> values;
  for (const auto& [name, variable] : all) {
    const auto saved = left.extract(name);
    if (saved) values[variable] = fitting(saved.mapped(), ir::type_of(variable), name);
  }
  LoadStateResult result{.unexpected = names_of(left)};
  for (const auto& [name, variable] : all) {
    // A file need hold a tied weight under only one of its names.
    if (!values.contains(variable)) result.missing.push_back(name);
  }
  if (options.strict && !(result.missing.empty() && result.unexpected.empty())) {
    const auto clause = [](const char* words, const std::vector<std::string>& names) {
      return names.empty() ? "" : fmt::format("; {} {}", words, listing(names));
    };
    ir::fail<Error>("the state does not fit the module{}{}", clause("it lacks", result.missing),
                    clause("nothing takes", result.unexpected));
  }
  for (const auto& [name, variable] : all) {
    if (const Array* value = values.find(variable)) Shared(variable).set_value(*value);
  }
  return result;
}

void Module::save(const std::string& path, Site site) const {
  const ir::PublicCall call("save", site);
  // Other libraries look for this, to know that layouts are PyTorch's.
  save_safetensors(path, state(), {{"format", "pt"}});
}

LoadStateResult Module::load(const std::string& path, const LoadStateOptions& options,
                             Site site) const {
  const ir::PublicCall call("load", site);
  return load_state(load_safetensors(path).arrays, options);
}

Stateful::Stateful(State& arrays)
    : Stateful([&arrays] { return arrays; }, [&arrays](const State& saved) { arrays = saved; }) {}

Stateful::Stateful(const Shared& value)
    : Stateful([value] { return State{{"value", value.get_value()}}; },
               [value](const State& saved) {
                 if (saved.size() != 1 || !saved.contains("value")) {
                   ir::fail<Error>("expected one shared value, not {}", listing(names_of(saved)));
                 }
                 value.set_value(fitting(saved.at("value"), ir::type_of(value), value.name()));
               }) {}

void save_checkpoint(const std::string& path, const Groups& groups, Site site) {
  const ir::PublicCall call("save_checkpoint", site);
  Metadata metadata{{"format", "pt"}, {kVersionKey, std::to_string(kVersion)}};
  State arrays;
  for (const auto& [group, owner] : completed(groups)) {
    const State state = owner.state();
    for (const auto& [name, array] : state) arrays[group + "." + name] = array.to("cpu");
    metadata[std::string(kGroupKey) + group] = std::to_string(state.size());
  }
  metadata[kChecksumKey] = checksum_of(arrays);
  save_safetensors(path, arrays, metadata);
}

void load_checkpoint(const std::string& path, const Groups& groups, Site site) {
  const ir::PublicCall call("load_checkpoint", site);
  const Groups wanted = completed(groups);
  const Safetensors file = read_checkpoint(path);
  const Metadata present = under(file.metadata, kGroupKey);
  for (const auto& [group, owner] : wanted) {
    if (present.contains(group)) continue;
    ir::fail<Error>("'{}' has no group '{}', only {}", path, group, listing(names_of(present)));
  }
  std::vector<std::pair<const Stateful*, State>> undo;
  try {
    for (const auto& [group, owner] : wanted) {
      const Site where = ir::current_origin().site;
      const ir::OriginScope named({where, ir::intern("load_checkpoint: " + group)});
      undo.emplace_back(&owner, owner.state());
      owner.load_state(under(file.arrays, group + "."));
    }
  } catch (...) {
    for (; !undo.empty(); undo.pop_back()) undo.back().first->load_state(undo.back().second);
    throw;
  }
}

}  // namespace croton::nn
