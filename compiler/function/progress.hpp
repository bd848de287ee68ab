#pragma once

#include <memory>

namespace croton::compiler {

/// Shows a compilation's stage and time in one line of the standard error, if that is a terminal
/// and the compilation has taken over a second. The line is erased at the end. One shows at a time.
class Progress {
 public:
  Progress();
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Names what this thread's compilation does next. The text must outlive it.
  static void begin_stage(const char* name);

 private:
  class Display;

  std::unique_ptr<Display> display_;
};

}  // namespace croton::compiler
