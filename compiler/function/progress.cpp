#include "function/progress.hpp"

#include <fmt/core.h>

#include <atomic>
#include <future>

#include "host/status_line.hpp"

namespace croton::compiler {
namespace {

using namespace std::chrono_literals;

constinit std::atomic<const char*> stage = nullptr;
constinit thread_local bool owns_stage = false;

}  // namespace

class Progress::Display {
 public:
  ~Display() { finished_.set_value(); }

 private:
  static void show_until(const std::future<void>& finished) {
    const auto start = std::chrono::steady_clock::now();
    if (finished.wait_for(1s) == std::future_status::ready) return;
    do {
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      runtime::show_status(
          fmt::format("croton: compiling for {:.0f} s: {}", time.count(), stage.load()));
    } while (finished.wait_for(200ms) != std::future_status::ready);
    runtime::show_status("");
  }

  std::promise<void> finished_;
  /// Its destructor waits for the thread.
  std::future<void> shown_ = std::async(std::launch::async, show_until, finished_.get_future());
};

Progress::Progress() {
  const char* none = nullptr;
  if (!runtime::has_status_line() || !stage.compare_exchange_strong(none, "starting")) return;
  try {
    display_ = std::make_unique<Display>();
    owns_stage = true;
  } catch (const std::system_error&) {
    stage = nullptr;  // No thread could start.
  }
}

Progress::~Progress() {
  if (!display_) return;
  display_.reset();
  owns_stage = false;
  stage = nullptr;
}

void Progress::begin_stage(const char* name) {
  if (owns_stage) stage = name;
}

}  // namespace croton::compiler
