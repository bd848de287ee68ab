#include "sparse/column_sets.hpp"

#include <algorithm>

namespace croton::sparse {
namespace {

void sort_without_repeats(auto& items) {
  std::ranges::sort(items);
  items.erase(std::ranges::unique(items).begin(), items.end());
}

}  // namespace

ColumnSets::Id ColumnSets::unite(std::vector<Id> sets) {
  sort_without_repeats(sets);
  if (sets.empty()) return kZero;
  if (sets.size() == 1 || sets[sets.size() - 2] <= kNoColumns) return sets.back();
  if (const auto known = unions_.find(sets); known != unions_.end()) return known->second;
  Integers all;
  for (const Id set : sets) all.insert(all.end(), columns(set).begin(), columns(set).end());
  sort_without_repeats(all);
  return unions_[sets] = numbered(std::move(all));
}

ColumnSets::Id ColumnSets::unite(Id a, Id b) {
  return a == b || std::min(a, b) <= kNoColumns ? std::max(a, b) : unite({a, b});
}

ColumnSets::Id ColumnSets::numbered(Integers columns) {
  const auto [entry, is_new] = ids_.try_emplace(std::move(columns), std::ssize(columns_));
  if (is_new) columns_.push_back(&entry->first);
  return entry->second;
}

}  // namespace croton::sparse
