#pragma once

#include "c/schedule.hpp"
#include "c/values.hpp"

namespace croton::codegen {

/// Code for one task. It sees `task`, `worker`, `scratch`, pointers p0, p1, ..., and sizes n0, n1,
/// ...
struct TaskCode : Pointers {
  /// A reduction across tasks, whose partial results lie one after another in the scratch memory.
  struct Partial {
    passes::Statement statement;
    Size offset;
  };
  /// A reduction that leaves its buffer unwritten if there are no terms.
  struct Fill {
    passes::Statement statement;
    Size terms;
  };

  /// What its caller runs first.
  std::string before;
  std::string body;
  /// The elements of `n` that it needs as variables.
  std::vector<std::size_t> sizes;
  /// How many variables it defines.
  int values = 0;
  Size tasks = 1;
  /// The scratch memory holds this much for all, and then the rest once per worker.
  Size shared_bytes;
  Size worker_bytes;
  std::vector<Partial> partials;
  std::vector<Fill> fills;
};

TaskCode write_kernel(Unit& unit, const passes::Kernel& kernel, Schedule schedule);
/// The kernel's loops alone, as a part of `code`.
std::string write_loops(Unit& unit, const passes::Kernel& kernel, Schedule schedule,
                        TaskCode& code);
/// Declares `own`, the worker's part of the scratch memory, if it has one.
std::string declare_own_scratch(Unit& unit, const TaskCode& code);

/// The elements from one task's partial result to the next, which keep them on separate cache
/// lines.
Size partial_stride(const passes::Buffer& buffer);
/// Declares `begin` and `end` of the task's part of a range.
std::string task_range(Unit& unit, const Split& split, const Size& extent);
}  // namespace croton::codegen
