#include "ir/origin.hpp"

#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "host/fork_safe_mutex.hpp"

namespace croton::ir {
namespace {

thread_local Origin current;
thread_local bool in_users_call = false;
std::atomic<Site (*)()> site_finder;

Origin origin_of_call(const char* operation, Site site) {
  if (current.operation != nullptr) return current;
  const auto find = site_finder.load();
  const Site found = find != nullptr ? find() : Site{};
  return {
      .site = found.file != nullptr ? found : site, .operation = operation, .depth = current.depth};
}

}  // namespace

const Origin& current_origin() { return current; }

bool is_users_call() { return in_users_call; }

OriginScope::OriginScope(const Origin& origin, bool is_users_call)
    : outer_(std::exchange(current, origin)),
      was_users_call_(std::exchange(in_users_call, is_users_call)) {}

OriginScope::~OriginScope() {
  current = outer_;
  in_users_call = was_users_call_;
}

PublicCall::PublicCall(const char* operation, Site site)
    : OriginScope(origin_of_call(operation, site), in_users_call || current.operation == nullptr) {}

void set_site_finder(Site (*find)()) { site_finder = find; }

const char* intern(std::string_view text) {
  const std::lock_guard lock(runtime::fork_safe_mutex<Origin>());
  // Never destroyed: tensors in other static objects may outlive it.
  static auto* const texts = new std::set<std::string, std::less<>>;
  auto found = texts->find(text);
  if (found == texts->end()) found = texts->emplace(text).first;
  return found->c_str();
}

}  // namespace croton::ir
