#pragma once

#include "croton/nn/module.hpp"
#include "croton/random.hpp"

namespace croton::nn {

using Metadata = std::map<std::string, std::string>;

struct Safetensors {
  State arrays;
  Metadata metadata;
};

/// A failure leaves an existing file as it was.
void save_safetensors(const std::string& path, const State& arrays, const Metadata& metadata = {},
                      Site site = Site::here());
/// Throws FormatError for a file that is damaged, truncated or beyond the reader's limits.
Safetensors load_safetensors(const std::string& path, Site site = Site::here());

/// Refers to something whose state a checkpoint holds.
struct Stateful {
  /// A module, a solver, a loader of data, or anything else with these two methods.
  template <class Owner>
    requires requires(Owner& owner) { owner.load_state(State(owner.state())); }
  Stateful(Owner& owner)
      : state([&owner] { return owner.state(); }),
        load_state([&owner](const State& saved) { owner.load_state(saved); }) {}
  /// Loading replaces all of its arrays.
  Stateful(State& arrays);
  Stateful(const Shared& value);
  Stateful(const random::Stream& stream) : Stateful(stream.state()) {}
  Stateful(std::function<State()> get, std::function<void(const State&)> set)
      : state(std::move(get)), load_state(std::move(set)) {}

  std::function<State()> state;
  std::function<void(const State&)> load_state;
};

/// By name, as in `{{"model", model}, {"solver", solver}}`. Unless it is among them, the group
/// "random" is added, for the global stream.
using Groups = std::map<std::string, Stateful>;

/// Writes one safetensors file. A failure leaves an existing one as it was.
void save_checkpoint(const std::string& path, const Groups& groups, Site site = Site::here());
/// Restores all of `groups` or, if it fails, none. The file may hold others.
void load_checkpoint(const std::string& path, const Groups& groups, Site site = Site::here());

}  // namespace croton::nn
