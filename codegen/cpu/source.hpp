#pragma once

#include "c/program.hpp"

namespace croton::codegen {

/// A translation unit in which everything is static. It ends with these two, for a wrapper to call:
///
///   int64_t ct_workspace_bytes(const int64_t *sizes, int workers);
///   int ct_run(void *const *buffers, const int64_t *sizes, char *workspace, const ct_host *host,
///              const ct_watch *watch, int64_t *failure);
///
/// ct_workspace_bytes gives -1 for sizes whose products overflow, and ct_run must not get those.
/// The workspace must be aligned to 64 bytes, and `host` may be null, as may `watch` if the code
/// has no prints, stops or marks. ct_run gives 0 or an ErrorCode; with the latter, `failure` gets
/// the failing node's number and its two values.
struct Source : Outline {
  std::string text;
};

Source generate_c(passes::Plan plan, const std::vector<ir::Symbol>& sizes, Extras extras);

}  // namespace croton::codegen
