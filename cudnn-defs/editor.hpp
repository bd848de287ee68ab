#pragma once

#include <initializer_list>
#include <span>

#include "croton/cudnn.hpp"

namespace croton::cudnn {

/// Turns one version's tables into the next one's.
class Editor {
 public:
  struct Constant {
    std::string_view suffix;
    int value = 0;
    std::string_view alias;
  };
  /// Selects algorithms, by directions and by aliases. An empty list selects all.
  struct Rows {
    std::vector<std::string_view> directions;
    std::vector<std::string_view> aliases;
  };

  explicit Editor(Definitions& definitions) : definitions_(definitions) {}

  void add_constants(const std::string& type, const std::string& prefix,
                     std::initializer_list<Constant> constants);
  /// Adds constants too. One without an alias is not implemented, and so is only a constant.
  void add_algorithms(const std::string& direction, std::initializer_list<Constant> constants);

  void mark_nondeterministic(const Rows& rows);
  /// Allows each configuration for each number of spatial axes.
  void allow(const Rows& rows, std::initializer_list<Configuration> configurations,
             std::initializer_list<int> ndims);
  void limit(const Rows& rows, std::initializer_list<Limit> limits);
  void lift(const Rows& rows, Limit::Kind kind);
  /// Marks limits as unconfirmed: those of these kinds, or with none listed, all.
  void doubt(const Rows& rows, std::initializer_list<Limit::Kind> kinds = {});

 private:
  std::vector<Algorithm*> select(const Rows& rows);

  Definitions& definitions_;
};

struct Version {
  int major = 0;
  /// What differs from the version before.
  void (*edit)(Editor&) = nullptr;
};

/// Oldest first.
std::span<const Version> versions();

}  // namespace croton::cudnn
