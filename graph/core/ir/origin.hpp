#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "croton/error.hpp"

namespace croton::ir {

/// The user's call that a node came from. Rewrites and derivatives hand it on.
struct Origin {
  Site site;
  const char* operation = nullptr;
  /// For a node that can fail at run time, its number within its function, from 1.
  int failure = 0;
  /// Whether the node serves a derivative of that call, rather than its value.
  bool derivative = false;
  /// How many loops and branches the call was made within.
  std::uint16_t depth = 0;
  /// For an update, when it was written. Its copies have the same turn.
  std::uint64_t turn = 0;
};

/// The origin of the nodes that this thread makes now.
const Origin& current_origin();

/// Whether the nodes made now are those that the user asks for, and no copy or derivative of
/// others.
bool is_users_call();

/// Sets the current origin for its lifetime. An empty one suits a callback into the user's code.
class OriginScope {
 public:
  OriginScope() : OriginScope({.depth = current_origin().depth}) {}
  explicit OriginScope(const Origin& origin) : OriginScope(origin, false) {}
  ~OriginScope();
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;

 protected:
  OriginScope(const Origin& origin, bool is_users_call);

 private:
  Origin outer_;
  bool was_users_call_;
};

/// Begins every public function. The outermost one names the nodes and errors of all within it.
class PublicCall : OriginScope {
 public:
  PublicCall(const char* operation, Site site);
};

/// Lets a binding report its own language's line. A result with no file leaves the C++ line.
void set_site_finder(Site (*find)());

/// A copy of `text` that lives as long as the process.
const char* intern(std::string_view text);

template <class Failure>
[[noreturn]] void fail_at(const Origin& origin, const std::string& message) {
  throw Failure(origin.site,
                origin.operation != nullptr ? origin.operation + (": " + message) : message);
}

/// Throws, with the user's line and the operation's name before the message.
template <class Failure, class... Values>
[[noreturn]] void fail(fmt::format_string<Values...> message, Values&&... values) {
  fail_at<Failure>(current_origin(), fmt::format(message, std::forward<Values>(values)...));
}

}  // namespace croton::ir
