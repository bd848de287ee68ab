#pragma once

#include <map>

#include "function/pipeline.hpp"

namespace croton::compiler {

/// The name of an input or a shared value, or else its kind and number, as in "in0".
std::string name_or_number(const Tensor& tensor, const char* kind, std::size_t number);

/// The program with a name for every run-time size, such as "x_dim0".
ir::Program with_named_sizes(ir::Program program);

/// Names a plan's buffers for people: by the user's names, or t0, t1, ... in order of asking.
class BufferNames {
 public:
  /// `plan` is one of `plans`.
  BufferNames(const ir::Program& program, const Plans& plans, const passes::Plan& plan);

  /// The buffer that holds all of which this one is an alias or a row.
  passes::BufferId whole(passes::BufferId id) const;
  /// The wholes of those that lie in memory outside their kernel, each once.
  std::vector<passes::BufferId> stored(const std::vector<passes::BufferId>& ids) const;
  /// What the step takes from other steps.
  std::vector<passes::BufferId> inputs_of(const passes::Step& step) const;
  const std::string& operator()(passes::BufferId id);

 private:
  const passes::Plan& plan_;
  std::vector<std::string> arguments_;
  std::map<passes::BufferId, std::string> others_;
};

}  // namespace croton::compiler
