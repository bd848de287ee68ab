#pragma once

#include <string_view>
#include <vector>

#include "ir/origin.hpp"

namespace croton::ir {

/// Collects the rewrites that fire on this thread while it lives.
class RewriteLog {
 public:
  struct Entry {
    std::string_view name;
    std::vector<Origin> origins;
  };

  RewriteLog();
  ~RewriteLog();
  RewriteLog(const RewriteLog&) = delete;
  RewriteLog& operator=(const RewriteLog&) = delete;

  /// In the order in which each first fired.
  std::vector<Entry> entries;
};

/// Says that a rewrite has fired on a node of the current origin.
void note_rewrite(std::string_view name);

/// The same, if the rewrite gave a result.
template <class Result>
Result noted(std::string_view name, Result result) {
  if constexpr (requires { result.defined(); }) {
    if (result.defined()) note_rewrite(name);
  } else if (!result.empty()) {
    note_rewrite(name);
  }
  return result;
}

}  // namespace croton::ir
