#pragma once

// A routine on floats may have a second form for large matrices, which multiplies blocks on the
// matrix unit and shares its work among threads. Its function, NAME(blocked_<name>), takes one more
// argument: the team of threads.inc. Its C may use these macros too:
//
//   OUTLINED                           begins a function that is not worth inlining
//   HOST, WORKERS(host)                the type of what runs tasks, and its number of threads
//   PARALLEL(host, task, job, tasks)   runs tasks, on this thread if the host is null
//   PREFETCH(p)                        asks for an address to be brought into the cache
//   ROOM                               the bytes that each thread has for MULTIPLY
//   MULTIPLY(c, c_row, sign, a, a_row, a_column, b, b_row, b_column, rows, columns, depth, room)
//       c = a b, or c += sign a b. Each of a and b has one stride of 1.
//   TRANSPOSE(to, to_row, from, from_row, rows, columns)
//
// A form that only needs the threads, as a sort does, may take integers too. If it suits every
// size, the routine has no plain form, and this one's function has the routine's name.

#include "routines/routine.hpp"

namespace croton::ir {

/// The first three fields are as in Routine, but none is null.
struct BlockedForm {
  const SourceFile* c;
  RoutineFunction (*compiled)(DType);
  Size (*scratch_bytes)(const Node&);
  /// Above 0 for the sizes at which this form is the faster. Null if there is no other.
  Size (*excess)(const Node&) = nullptr;
  /// Otherwise it has no ROOM, PREFETCH, MULTIPLY or TRANSPOSE.
  bool multiplies = true;
};

}  // namespace croton::ir

namespace croton::routines {

/// 1 where `size` is above 0, and otherwise 0.
inline Size flag_of(const Size& size) { return minimum(maximum(size, 0), 1); }

/// 1 where the node takes its blocked form, and otherwise 0.
inline Size blocked_flag(const ir::Node& node) {
  const ir::BlockedForm* form = node.primitive->routine.blocked;
  if (form == nullptr) return 0;
  return form->excess != nullptr ? flag_of(form->excess(node)) : 1;
}

}  // namespace croton::routines
