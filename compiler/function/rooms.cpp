#include "function/rooms.hpp"

#include <mutex>
#include <set>

#include "ir/rewrite.hpp"

namespace croton::compiler {

using runtime::Extents;

namespace {

constexpr std::int64_t kFirstRoom = 16;

}  // namespace

RoomChooser::RoomChooser(const ir::Program& program) : program_(program) {
  if (program.rooms.empty()) return;
  forget();
  const auto precedes = [](const Size& a, const Size& b) { return ir::compare(a, b) < 0; };
  std::set<Size, decltype(precedes)> found;
  ir::for_each_node(program.graph, [&](const ir::NodePtr& node) {
    for (const ir::Type& type : node->types) found.insert(ir::product(type.shape));
  });
  for (const Size& size : found) elements_.push_back(ir::upper_bound(size));
}

RoomChooser::Least RoomChooser::remembered() const {
  if (program_.rooms.empty()) return nullptr;
  const std::scoped_lock lock(mutex_);
  return remembered_;
}

RoomChooser::Least RoomChooser::remember(Extents least) const {
  const std::scoped_lock lock(mutex_);
  return remembered_ = std::make_shared<const Extents>(std::move(least));
}

std::int64_t RoomChooser::largest_tensor(const ir::SizeMap& sizes) const {
  std::int64_t largest = 0;
  try {
    for (const Size& size : elements_) largest = std::max(largest, ir::value_of(size, sizes));
  } catch (const ShapeError&) {
    return INT64_MAX;
  }
  return largest;
}

Extents RoomChooser::choose(const Extents& least, ir::SizeMap& sizes) const {
  constexpr std::int64_t kFewElements = 1 << 21;
  const auto fill = [&](bool to_limits) {
    Extents values = least;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& [symbol, limit] = program_.rooms[i];
      if (limit)
        values[i] = std::min(ir::value_of(*limit, sizes), to_limits ? INT64_MAX : least[i]);
      sizes[symbol] = values[i];
    }
    return values;
  };
  Extents modest = fill(false);
  if (!program_.rooms.back().limit) return modest;
  const std::int64_t affordable = std::max(largest_tensor(sizes), kFewElements);
  const Extents ample = fill(true);
  return largest_tensor(sizes) / 2 <= affordable ? ample : fill(false);
}

std::int64_t& RoomChooser::room_of(const ir::Shortage& shortage, Extents& least) const {
  const auto room = std::ranges::find(program_.rooms, shortage.room, &ir::Room::symbol);
  return least.at(room - program_.rooms.begin());
}

RoomChooser::Least RoomChooser::grow(Extents least, const ir::Shortage& shortage) const {
  std::int64_t& value = room_of(shortage, least);
  // Only a damaged file has a size beyond its bound.
  if (value >= shortage.needed)
    ir::fail<ShapeError>("the size {} exceeds its bound", shortage.needed);
  value = shortage.enough_after(value);
  return remember(std::move(least));
}

RoomChooser::Least RoomChooser::trim(Extents least, const ir::Shortage& shortage) const {
  std::int64_t& value = room_of(shortage, least);
  if (value <= shortage.needed) return nullptr;
  value = shortage.needed + (value - shortage.needed) / 2;
  return remember(std::move(least));
}

RoomChooser::Least RoomChooser::forget() const {
  return remember(Extents(program_.rooms.size(), kFirstRoom));
}

void RoomChooser::note_needs(const Extents& needs) const {
  constexpr std::int64_t kMostSlack = 8;
  const Least before = remembered();
  Extents least = *before;
  for (std::size_t i = 0; i < needs.size(); ++i) {
    if (least[i] > std::max(needs[i], kFirstRoom) * kMostSlack) least[i] /= 2;
  }
  if (least != *before) remember(std::move(least));
}

}  // namespace croton::compiler
