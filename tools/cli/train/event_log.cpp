#include "cli/train/event_log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <chrono>

#include "croton/error.hpp"
#include "event.pb.h"

namespace croton::cli {
namespace {

using Clock = std::chrono::system_clock;

template <class T>
std::string bytes_of(T value) {
  static_assert(std::endian::native == std::endian::little);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// CRC-32C, rotated and offset as the record format asks.
std::string checksum(const std::string& bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1U ^ (crc % 2 != 0 ? 0x82f63b78U : 0U);
  }
  return bytes_of(std::rotr(~crc, 15) + 0xa282ead8U);
}

double seconds_now() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

}  // namespace

// TensorBoard reads a folder's logs in the order of their names.
EventLog::EventLog(const std::string& folder, std::int64_t first_step)
    : path_(fmt::format("{}/events.out.tfevents.{:.6f}.{}", folder, seconds_now(), getpid())),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  wire::Event version;
  version.set_file_version("brain.Event:2");
  write(0, version);
  wire::Event start;
  start.mutable_session_log()->set_status(wire::SessionLog::START);
  write(first_step, start);
}

void EventLog::add(const std::string& tag, std::int64_t step, double value) const {
  wire::Event event;
  wire::Summary::Value& entry = *event.mutable_summary()->add_value();
  entry.set_tag(tag);
  entry.set_simple_value(static_cast<float>(value));
  write(step, event);
}

void EventLog::write(std::int64_t step, wire::Event& event) const {
  event.set_wall_time(seconds_now());
  event.set_step(step);
  const std::string message = event.SerializeAsString();
  const std::string length = bytes_of<std::uint64_t>(message.size());
  if (file_ && file_.write_all(length + checksum(length) + message + checksum(message))) return;
  const std::string cause = runtime::last_system_error();
  throw Error(fmt::format("cannot write '{}': {}", path_, cause));
}

}  // namespace croton::cli
