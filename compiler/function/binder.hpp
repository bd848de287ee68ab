#pragma once

#include <mutex>

#include "function/rooms.hpp"
#include "program/program.hpp"
#include "values/extents.hpp"

namespace croton::compiler {

/// What follows from the shapes of a call's arguments.
struct Binding {
  std::vector<runtime::Extents> argument_shapes;
  ir::SizeMap sizes;
  /// In the order of the program's size parameters, and then of its rooms.
  runtime::Extents size_values;
  /// What the rooms were chosen from.
  std::shared_ptr<const runtime::Extents> least_rooms;
  /// Of the outputs and their shape vectors. An upper bound where the size depends on data.
  std::vector<runtime::Extents> result_shapes;
};

/// Checks arguments against a program's inputs, and remembers the last shapes that passed.
class Binder {
 public:
  Binder(const ir::Program& program, const ir::Origin& origin)
      : program_(program), origin_(origin), rooms_(program) {}

  /// Throws unless the count, the shapes and the types fit. Types may still need converting.
  std::shared_ptr<const Binding> bind(std::span<const ArrayView> arguments) const;

  /// Calls `attempt` with the arguments' binding, and again with larger rooms for as long as it
  /// throws a Shortage.
  void with_enough_room(std::span<const ArrayView> arguments,
                        const std::function<void(const Binding&)>& attempt) const;
  /// The rooms with which a call on these sizes would begin follow them.
  runtime::Extents with_rooms(const runtime::Extents& size_values) const;
  const RoomChooser& rooms() const { return rooms_; }

  /// The call that made the function.
  const ir::Origin& origin() const { return origin_; }

 private:
  Binding bind_afresh(std::span<const ArrayView> arguments) const;
  Binding with_results(Binding binding, std::shared_ptr<const runtime::Extents> least_rooms) const;
  void check_types(std::span<const ArrayView> arguments) const;

  const ir::Program& program_;
  ir::Origin origin_;
  RoomChooser rooms_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Binding> last_;
};

}  // namespace croton::compiler
