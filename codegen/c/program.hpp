#pragma once

// The code around the kernels: buffers' addresses, checks of sizes, loops and branches.

#include "c/kernel.hpp"
#include "plan/summary.hpp"

namespace croton::codegen {

enum class ErrorCode : std::uint8_t {
  size = 1,
  index = 2,
  assertion = 3,
  interrupted = 5,
  room = 6,
  callback = 7
};

/// What the code has besides its work.
struct Extras {
  /// Each kernel names the user's lines.
  bool comments = false;
  /// Loops and long kernels ask the watch whether to stop.
  bool stops = false;
  /// Each kernel begins by calling the watch's `mark`.
  bool marks = false;
};

/// What code for any device says of itself.
struct Outline {
  /// The steps that compute: kernels, products, routines and calls of libraries.
  std::int64_t kernels = 0;
  /// The largest of these is what ct_workspace_bytes gives for one worker.
  std::vector<Size> workspace_needs;
  /// Whether any loop looks at the watch's `stop`.
  bool can_stop = false;
  /// What each mark stands for.
  std::vector<passes::StepSummary> marked;
};

/// Writes ct_workspace_bytes and ct_run. A back end says how the steps that compute are run.
class ProgramWriter {
 public:
  virtual ~ProgramWriter() = default;

 protected:
  /// `services` is the type and name of ct_run's fourth parameter.
  ProgramWriter(passes::Plan plan, const std::vector<ir::Symbol>& sizes, Extras extras,
                std::string services_type, std::string services);

  /// For all but loops, branches and checks of sizes.
  virtual std::string write_work(const passes::Step& step, bool in_loop) = 0;
  /// An expression of the buffer's pointer type.
  virtual std::string address(passes::BufferId id);
  virtual std::string constant_address(passes::BufferId id) = 0;
  /// An expression for a scalar's value. Adds to `code` what must run before it.
  virtual std::string fetch(passes::BufferId id, std::string& code) = 0;
  virtual std::string write_control_flow(const passes::Step& step, bool in_loop);

  /// What follows a step that is in no loop or branch.
  virtual std::string write_after(const passes::Step& /*step*/) { return ""; }

  /// An expression for the address on the host of a print's first values. Adds to `code` likewise.
  virtual std::string fetch_printed(const passes::Step& step, std::string& code) = 0;

  std::string write_step(const passes::Step& step, bool in_loop);
  std::string write_block(const passes::Block& block, bool in_loop);
  /// The calls of all steps, after `first`, with long stretches in functions of their own.
  std::string write_steps(const std::string& first = "");
  /// Declares p0, p1, ... from their addresses, or from the array `job`.
  std::string declare_pointers(const Pointers& pointers, std::optional<int> first_in_job = {});
  /// A task's code as a block, where it is called.
  std::string in_place(const TaskCode& code);
  /// Adds the entry points to the definitions. The workspace begins with `reserved` bytes.
  void write_entry_points(const std::string& steps, int reserved = 0);
  /// The name of a function with this body. Equal ones are written once.
  std::string define(const char* kind, const char* result, const std::string& parameters,
                     const std::string& body);
  /// After the workspace's buffers: this much for all, and then the rest once per worker.
  void need_scratch(const Size& shared, const Size& per_worker = 0, bool is_parallel = false);
  static std::string failure(const ir::Node& node, ErrorCode code, const std::string& first,
                             const std::string& second);

  Unit unit_;
  passes::Plan& plan_;
  /// Roughly those of the function being written.
  std::int64_t statements_ = 0;
  /// For the step being written.
  std::string comment_;
  std::string definitions_;
  Outline outline_{.workspace_needs = {plan_.workspace_bytes}};

 private:
  std::string write_unmarked(const passes::Step& step, bool in_loop);
  std::string write_stop(const passes::Step& step);
  std::string write_print(const passes::Step& step);
  std::string write_measure(const passes::Step& step);
  std::string write_loop_or_branch(const passes::Step& step, bool in_loop,
                                   const std::string& counter, const std::string& rows);

  std::vector<ir::Symbol> parameters_;
  Extras extras_;
  std::string services_type_;
  std::string services_;
  std::unordered_map<std::string, std::string> functions_;
  std::set<std::string> scratch_needs_;
  int loops_ = 0;
  bool has_changed_state_ = false;
  /// The test of whether the last kernel was a long one, or empty.
  std::string was_long_;
};

}  // namespace croton::codegen
