#include "rules/rewrite_log.hpp"

#include <algorithm>

namespace croton::ir {
namespace {

constinit thread_local RewriteLog* current = nullptr;

}  // namespace

RewriteLog::RewriteLog() { current = this; }

RewriteLog::~RewriteLog() { current = nullptr; }

void note_rewrite(std::string_view name) {
  if (current == nullptr) return;
  std::vector<RewriteLog::Entry>& entries = current->entries;
  auto entry = std::ranges::find(entries, name, &RewriteLog::Entry::name);
  if (entry == entries.end()) entry = entries.insert(entry, {name});
  entry->origins.push_back(current_origin());
}

}  // namespace croton::ir
