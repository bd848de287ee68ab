#include <fmt/core.h>

#include <chrono>

#include "croton/data.hpp"
#include "host/status_line.hpp"

namespace croton::data {

void show_progress(const std::string& label, std::int64_t done, std::int64_t total,
                   const std::string& note) {
  using Clock = std::chrono::steady_clock;
  constexpr int kWidth = 30;
  thread_local Clock::time_point next_drawing;
  if (done >= total) return runtime::show_status("");
  if (Clock::now() < next_drawing) return;
  next_drawing = Clock::now() + std::chrono::milliseconds(100);
  const double fraction = done > 0 ? static_cast<double>(done) / static_cast<double>(total) : 0;
  const std::string bar(static_cast<std::size_t>(fraction * kWidth), '#');
  runtime::show_status(fmt::format("{} [{:<{}}] {}/{} {}", label, bar, kWidth, done, total, note));
}

}  // namespace croton::data
