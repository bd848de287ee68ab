#pragma once

// The file that a save fills before it takes the place of the old one.

#include <sys/types.h>

#include <string>
#include <string_view>

#include "host/descriptor.hpp"

namespace croton::runtime {

/// Has no name while it is written, so the system frees it if the process is killed. Where the
/// file system cannot do that, it is a locked file `.croton-*.tmp`. Failures leave `errno` set.
class Draft {
 public:
  /// `folder` ends in a slash, or is empty for the current one.
  explicit Draft(std::string folder) : folder_(std::move(folder)) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// Puts the bytes on the disk. The umask applies to `mode` unless it is `exact`.
  bool write(std::string_view bytes, mode_t mode, bool exact);
  bool rename_to(const std::string& path);

 private:
  bool create_named(mode_t mode);

  std::string folder_;
  /// Empty unless the folder has this entry.
  std::string name_;
  Descriptor file_;
};

/// Removes the named drafts whose writers have died.
void remove_abandoned_drafts(const std::string& folder);

}  // namespace croton::runtime
