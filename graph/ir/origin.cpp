#include "ir/origin.hpp"

#include <atomic>
#include <mutex>
#include <set>

#include "host/fork_safe_mutex.hpp"

namespace croton::ir {
namespace {

thread_local Origin current;
std::atomic<Site (*)()> site_finder;

Origin origin_of_call(const char* operation, Site site) {
  if (current.operation != nullptr) return current;
  const auto find = site_finder.load();
  const Site found = find != nullptr ? find() : Site{};
  return {found.file != nullptr ? found : site, operation};
}

}  // namespace

const Origin& current_origin() { return current; }

OriginScope::OriginScope(const Origin& origin) : outer_(current) { current = origin; }

OriginScope::~OriginScope() { current = outer_; }

PublicCall::PublicCall(const char* operation, Site site)
    : OriginScope(origin_of_call(operation, site)) {}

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
