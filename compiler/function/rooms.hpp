#pragma once

#include "host/fork_safe_mutex.hpp"
#include "ir/build.hpp"
#include "program/program.hpp"
#include "values/extents.hpp"

namespace croton::compiler {

/// Chooses a program's rooms from what its earlier calls needed.
class RoomChooser {
 public:
  using Least = std::shared_ptr<const runtime::Extents>;

  explicit RoomChooser(const ir::Program& program);

  /// The least that a call should begin with. Null if the program has no rooms.
  Least remembered() const;
  /// Gives the rooms, and adds them to `sizes`. They are their limits where that takes little more
  /// memory, since the call then need not be made again.
  runtime::Extents choose(const runtime::Extents& least, ir::SizeMap& sizes) const;

  Least grow(runtime::Extents least, const ir::Shortage& shortage) const;
  /// With the room that was short nearer to what it needed, or null if it has just that.
  Least trim(runtime::Extents least, const ir::Shortage& shortage) const;
  /// Gives the rooms of a first call.
  Least forget() const;
  /// After a call. Rooms that are far too large shrink by degrees.
  void note_needs(const runtime::Extents& needs) const;

 private:
  std::int64_t& room_of(const ir::Shortage& shortage, runtime::Extents& least) const;
  Least remember(runtime::Extents least) const;
  std::int64_t largest_tensor(const ir::SizeMap& sizes) const;

  const ir::Program& program_;
  /// The most elements that the program's tensors can have, each such size once.
  Shape elements_;
  mutable runtime::SharedMutex mutex_;
  mutable Least remembered_;
};

}  // namespace croton::compiler
