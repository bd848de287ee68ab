#include "cache/resident.hpp"

#include <unordered_map>

#include "host/fork_safe_mutex.hpp"

namespace croton::compiler::resident {
namespace {

struct Table {
  std::unordered_map<std::string, std::weak_ptr<runtime::Library>> libraries;
  std::size_t next_sweep = 0;
};

// Never destroyed, since other threads may be compiling while the process exits.
Table& table() {
  static auto& table = *new Table;
  return table;
}

std::mutex& table_mutex() { return runtime::fork_safe_mutex<Table>(); }

}  // namespace

std::shared_ptr<runtime::Library> find(const std::string& key) {
  const std::scoped_lock lock(table_mutex());
  const auto found = table().libraries.find(key);
  return found != table().libraries.end() ? found->second.lock() : nullptr;
}

void remember(const std::string& key, const std::shared_ptr<runtime::Library>& library) {
  const std::scoped_lock lock(table_mutex());
  auto& [libraries, next_sweep] = table();
  libraries[key] = library;
  if (libraries.size() >= next_sweep) {
    std::erase_if(libraries, [](const auto& item) { return item.second.expired(); });
    next_sweep = 2 * libraries.size();
  }
}

void forget_all() {
  const std::scoped_lock lock(table_mutex());
  table() = {};
}

}  // namespace croton::compiler::resident
