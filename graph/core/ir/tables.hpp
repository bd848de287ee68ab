#pragma once

// Sets and maps of nodes and tensors. Each tensor has a serial number, and those that were made
// together have neighbouring ones. So the entries lie in short arrays that this number indexes, and
// only the arrays are found by hashing. An entry keeps its address, and does not keep its key
// alive.

#include <array>
#include <unordered_map>
#include <utility>

#include "ir/node.hpp"

namespace croton::ir {

struct TensorKey {
  TensorKey(const Tensor& tensor) : TensorKey(node_of(tensor), index_of(tensor)) {}
  TensorKey(const Node& node, int index) : serial(node.serial + index) {}
  bool operator==(const TensorKey&) const = default;

  std::uint64_t serial;
};

struct NodeKey {
  NodeKey(const Node* node) : serial(node->serial) {}

  std::uint64_t serial;
};

template <class Key, class Value>
class SerialMap {
 public:
  /// Null if there is no such entry.
  const Value* find(Key key) const {
    const auto page = pages_.find(key.serial / kPerPage);
    const bool is_there = page != pages_.end() && (page->second.present & bit_of(key)) != 0;
    return is_there ? &page->second.values[key.serial % kPerPage] : nullptr;
  }
  Value* find(Key key) { return const_cast<Value*>(std::as_const(*this).find(key)); }
  bool contains(Key key) const { return find(key) != nullptr; }

  bool empty() const { return pages_.empty(); }

  const Value& at(Key key) const { return *found_or_fail(find(key)); }
  Value& at(Key key) { return *found_or_fail(find(key)); }

  /// Adds a default value if there is none.
  Value& operator[](Key key) {
    Page& page = pages_[key.serial / kPerPage];
    page.present |= bit_of(key);
    return page.values[key.serial % kPerPage];
  }

  /// False, with nothing changed, if the key was there already.
  bool insert(Key key, Value value = {}) {
    Page& page = pages_[key.serial / kPerPage];
    if ((page.present & bit_of(key)) != 0) return false;
    page.present |= bit_of(key);
    page.values[key.serial % kPerPage] = std::move(value);
    return true;
  }

 private:
  static constexpr std::size_t kPerPage = sizeof(Value) <= 4 ? 64 : 16;

  struct Page {
    std::uint64_t present = 0;
    std::array<Value, kPerPage> values{};
  };

  static std::uint64_t bit_of(Key key) { return std::uint64_t{1} << (key.serial % kPerPage); }
  static auto* found_or_fail(auto* value) {
    if (value == nullptr) fail<Error>("a tensor is missing from a table of its graph");
    return value;
  }

  std::unordered_map<std::uint64_t, Page> pages_;
};

template <class Value>
using TensorMap = SerialMap<TensorKey, Value>;
template <class Value>
using NodeMap = SerialMap<NodeKey, Value>;

struct Member {};
using TensorSet = TensorMap<Member>;
using NodeSet = NodeMap<Member>;

inline TensorSet set_of(const Tensors& tensors) {
  TensorSet set;
  for (const Tensor& tensor : tensors) set.insert(tensor);
  return set;
}

}  // namespace croton::ir
