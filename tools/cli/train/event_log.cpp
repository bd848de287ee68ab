// Records of TensorFlow's Event message, of which only a few fields are needed.

#include "cli/train/event_log.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <bit>
#include <chrono>

#include "croton/error.hpp"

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

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7U) bytes += static_cast<char>(value | 128U);
  return bytes + static_cast<char>(value);
}

// The fields of a protocol buffer, by their numbers.
std::string field(unsigned number, std::int64_t value) {
  return varint(number << 3U) + varint(value);
}
std::string field(unsigned number, double value) {
  return varint(number << 3U | 1U) + bytes_of(value);
}
std::string field(unsigned number, float value) {
  return varint(number << 3U | 5U) + bytes_of(value);
}
std::string field(unsigned number, const std::string& bytes) {
  return varint(number << 3U | 2U) + varint(bytes.size()) + bytes;
}

enum EventField : std::uint8_t {
  kWallTime = 1,
  kStep = 2,
  kVersion = 3,
  kSummary = 5,
  kSession = 7
};
constexpr unsigned kSummaryValue = 1;
constexpr unsigned kValueTag = 1;
constexpr unsigned kValueNumber = 2;
constexpr unsigned kSessionStatus = 1;
constexpr std::int64_t kStarted = 1;

double seconds_now() {
  return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

}  // namespace

// TensorBoard reads a folder's logs in the order of their names.
EventLog::EventLog(const std::string& folder, std::int64_t first_step)
    : path_(fmt::format("{}/events.out.tfevents.{:.6f}.{}", folder, seconds_now(), getpid())),
      file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  write(0, field(kVersion, "brain.Event:2"));
  write(first_step, field(kSession, field(kSessionStatus, kStarted)));
}

void EventLog::add(const std::string& tag, std::int64_t step, double value) const {
  const std::string entry = field(kValueTag, tag) + field(kValueNumber, static_cast<float>(value));
  write(step, field(kSummary, field(kSummaryValue, entry)));
}

void EventLog::write(std::int64_t step, const std::string& fields) const {
  const std::string event = field(kWallTime, seconds_now()) + field(kStep, step) + fields;
  const std::string length = bytes_of<std::uint64_t>(event.size());
  if (file_ && file_.write_all(length + checksum(length) + event + checksum(event))) return;
  const std::string cause = runtime::last_system_error();
  throw Error(fmt::format("cannot write '{}': {}", path_, cause));
}

}  // namespace croton::cli
