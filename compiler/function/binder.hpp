#pragma once

#include <mutex>

#include "program/program.hpp"
#include "values/extents.hpp"

namespace croton::compiler {

/// What follows from the shapes of a call's arguments.
struct Binding {
  std::vector<runtime::Extents> argument_shapes;
  ir::SizeMap sizes;
  /// In the order of the program's size parameters.
  runtime::Extents size_values;
  /// Of the outputs and their shape vectors. An upper bound where the size depends on data.
  std::vector<runtime::Extents> result_shapes;
};

/// Checks arguments against a program's inputs, and remembers the last shapes that passed.
class Binder {
 public:
  Binder(const ir::Program& program, const ir::Origin& origin)
      : program_(program), origin_(origin) {}

  /// Throws unless the count, the shapes and the types fit. Types may still need converting.
  std::shared_ptr<const Binding> bind(std::span<const ArrayView> arguments) const;

  /// The call that made the function.
  const ir::Origin& origin() const { return origin_; }

 private:
  Binding bind_afresh(std::span<const ArrayView> arguments) const;
  void check_types(std::span<const ArrayView> arguments) const;

  const ir::Program& program_;
  ir::Origin origin_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Binding> last_;
};

}  // namespace croton::compiler
