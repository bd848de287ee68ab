#pragma once

#include "c/program.hpp"

namespace croton::codegen {

/// A translation unit in which everything is static. It ends with these two, for a wrapper to call:
///
///   int64_t ct_workspace_bytes(const int64_t *sizes, int workers);
///   int ct_run(void *const *buffers, const int64_t *sizes, char *workspace, const ct_host *host,
///              int64_t *failure);
///
/// ct_workspace_bytes gives -1 for sizes whose products overflow, and ct_run must not get those.
/// The workspace must be aligned to 64 bytes, and `host` may be null. ct_run gives 0 or an
/// ErrorCode; with the latter, `failure` gets the failing node's number and its two values.
struct Source {
  std::string text;
  std::int64_t kernels = 0;
  /// The largest of these is what ct_workspace_bytes gives for one worker.
  std::vector<Size> workspace_needs;
  /// What each mark stands for.
  std::vector<passes::StepSummary> marked;
};

struct SourceOptions {
  /// Each kernel names the user's lines.
  bool comments = false;
  /// `host` must then be a `ct_timed_host`, whose `mark` is called as each kernel starts.
  bool marks = false;
};

Source generate_c(passes::Plan plan, const std::vector<ir::Symbol>& sizes,
                  const SourceOptions& options);

}  // namespace croton::codegen
