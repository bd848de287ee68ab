// Matching files to a function's inputs and outputs.

#include <fmt/ranges.h>

#include "actions.hpp"
#include "data/npy.hpp"
#include "data/npz.hpp"
#include "function/callable.hpp"
#include "host/files.hpp"
#include "ir/node.hpp"
#include "values/text.hpp"

namespace croton::cli {
namespace {

using Names = std::vector<std::string>;

std::string listed(const char* kind, const Names& names) {
  if (names.empty()) return fmt::format("the function has no {}s", kind);
  return fmt::format("the function's {}s are '{}'", kind, fmt::join(names, "', '"));
}

const std::string& only(const Names& names, const std::string& path, const char* kind) {
  if (names.size() == 1) return names[0];
  throw WrongCall(fmt::format("write --{} NAME={}: {}", kind, path, listed(kind, names)));
}

data::NamedArrays read_file(const NamedFile& file, const Names& names) {
  const std::string bytes = runtime::read_up_to(runtime::open_source(file.path));
  const std::string title = "'" + file.path + "'";
  if (!data::is_npz(bytes)) {
    const Array array = data::decode_npy(bytes, title);
    return {{file.name.empty() ? only(names, file.path, "input") : file.name, array}};
  }
  data::NamedArrays arrays =
      data::decode_npz(bytes, file.name.empty() ? names : Names{file.name}, title);
  if (arrays.empty() && !file.name.empty())
    throw WrongCall(fmt::format("{} holds no array named '{}'", title, file.name));
  return arrays;
}

/// `split` for an output, which may also go by its position, as in out0=FILE.
NamedFile split_output(const std::string& option, const Names& names) {
  const auto leads = [&](const std::string& name) { return option.starts_with(name + "="); };
  for (std::size_t i = 0; i < names.size() && std::ranges::none_of(names, leads); ++i) {
    const std::string position = fmt::format("out{}", i);
    if (leads(position)) return {names[i], split(option, {position}, "output").path};
  }
  return split(option, names, "output");
}

/// The names of the outputs that go to each path.
std::map<std::string, Names> destinations(const FileOptions& options, const Names& names) {
  std::map<std::string, Names> files;
  for (const std::string& option : options) {
    const auto [name, path] = split_output(option, names);
    if (names.empty()) throw WrongCall(listed("output", names));
    Names& held = files[path];
    if (path.ends_with(".npz")) {
      held = ir::joined(held, name.empty() ? names : Names{name});
    } else if (held.empty()) {
      held = {name.empty() ? only(names, path, "output") : name};
    } else {
      throw WrongCall(fmt::format("'{}' can hold only one output: use a .npz file", path));
    }
  }
  return files;
}

}  // namespace

/// Both names and paths may hold '=', so the longest name that fits is taken. Text before the first
/// '=' that has a slash is a path.
NamedFile split(const std::string& option, const Names& names, const char* kind) {
  NamedFile file{.path = option};
  for (const std::string& name : names) {
    if (name.size() > file.name.size() && option.starts_with(name + "="))
      file = {name, option.substr(name.size() + 1)};
  }
  if (const std::size_t equals = option.find('='); file.name.empty() && equals < option.find('/')) {
    throw WrongCall(fmt::format("no {} is named '{}': {}", kind, option.substr(0, equals),
                                listed(kind, names)));
  }
  if (file.path.empty()) throw WrongCall(fmt::format("--{} '{}' names no file", kind, option));
  return file;
}

Names input_names(const Function& function) {
  const Tensors& inputs = function.inputs();
  Names names;
  for (const Tensor& input : inputs) {
    std::string name = input.name();
    if (name.empty() || std::ranges::count(inputs, name, &Tensor::name) > 1) {
      name = fmt::format("in{}", names.size());
      while (std::ranges::count(inputs, name, &Tensor::name) > 0) name += '_';
    }
    names.push_back(name);
  }
  return names;
}

Names output_names(const Function& function) {
  const ir::Definition& definition = compiler::Access::callable(function).definition;
  Names names;
  while (names.size() < definition.outputs.size())
    names.push_back(ir::output_name(definition, names.size()));
  return names;
}

std::vector<Array> read_arguments(const Function& function, const FileOptions& inputs) {
  const Names names = input_names(function);
  data::NamedArrays given;
  for (const std::string& option : inputs) {
    data::NamedArrays arrays = read_file(split(option, names, "input"), names);
    given.merge(arrays);
    if (!arrays.empty())
      throw WrongCall(fmt::format("input '{}' is given twice", arrays.begin()->first));
  }
  std::vector<Array> arguments;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto found = given.find(names[i]);
    if (found == given.end()) {
      throw WrongCall(fmt::format(
          "input '{0}' is missing: give --input {0}=FILE.npy, or a .npz with an array of that name",
          names[i]));
    }
    // A .npy file cannot hold bfloat16.
    const bool stands_in =
        function.inputs()[i].dtype() == bfloat16 && found->second.dtype() == float32;
    arguments.push_back(stands_in ? found->second.astype(bfloat16) : found->second);
  }
  return arguments;
}

void run(const Function& function, const FileOptions& inputs, const FileOptions& outputs) {
  const Names names = output_names(function);
  const std::map<std::string, Names> files = destinations(outputs, names);
  const std::vector<Array> results = function(read_arguments(function, inputs));
  data::NamedArrays all;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Array& result = all[names[i]] = results[i].to("cpu");
    if (files.empty()) fmt::print("{}: {}\n", runtime::printable(names[i]), summary(result));
  }
  for (const auto& [path, held] : files) {
    data::NamedArrays arrays;
    for (const std::string& name : held) arrays[name] = all.at(name);
    runtime::write_atomically(path, path.ends_with(".npz") ? data::encode_npz(arrays)
                                                           : data::encode_npy(all.at(held[0])));
  }
}

}  // namespace croton::cli
