#pragma once

#include <cstdint>

#include "host/descriptor.hpp"

namespace croton::cli {
namespace wire {
class Event;
}

/// A new file of events that TensorBoard reads. Each is on disk as soon as it is added.
class EventLog {
 public:
  /// Tells TensorBoard to forget what earlier logs in the folder say from `first_step` on.
  EventLog(const std::string& folder, std::int64_t first_step);

  void add(const std::string& tag, std::int64_t step, double value) const;

 private:
  void write(std::int64_t step, wire::Event& event) const;

  std::string path_;
  runtime::Descriptor file_;
};

}  // namespace croton::cli
