#include "data/unzipped.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <memory>

#include "croton/error.hpp"
#include "host/reading.hpp"

namespace croton::data {
namespace {

constexpr std::size_t kChunk = 1 << 16;

class Inflater {
 public:
  Inflater(runtime::Source source, std::string path)
      : source_(std::move(source)), path_(std::move(path)) {
    refill();
    zipped_ = input_.starts_with("\x1f\x8b");
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  bool is_zipped() const { return zipped_; }

  std::size_t read(char* to, std::size_t most) {
    if (zipped_) return inflate_into(to, static_cast<uInt>(std::min<std::size_t>(most, 1 << 30)));
    if (stream_.avail_in == 0) return source_(to, most);
    const std::size_t count = input_.copy(to, most, input_.size() - stream_.avail_in);
    stream_.avail_in -= count;
    return count;
  }

 private:
  bool refill() {
    input_ = runtime::read_up_to(source_, kChunk);
    stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
    stream_.avail_in = input_.size();
    return !input_.empty();
  }

  std::size_t inflate_into(char* to, uInt most) {
    stream_.next_out = reinterpret_cast<Bytef*>(to);
    stream_.avail_out = most;
    while (most > 0 && stream_.avail_out == most) {
      if (stream_.avail_in == 0 && !refill()) {
        if (between_members_) break;
        throw FormatError(fmt::format("'{}' is truncated", path_));
      }
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END) {
        throw FormatError(fmt::format("'{}' is damaged: gzip says \"{}\"", path_,
                                      stream_.msg != nullptr ? stream_.msg : zError(status)));
      }
      // Files that were gzipped and then joined make one.
      between_members_ = status == Z_STREAM_END;
      if (between_members_) inflateReset(&stream_);
    }
    return most - stream_.avail_out;
  }

  runtime::Source source_;
  std::string path_;
  std::string input_;
  z_stream stream_{};
  bool zipped_ = false;
  bool between_members_ = false;
};

/// Stops counting once it is past `most`.
std::int64_t count_bytes(const runtime::Source& source, std::int64_t most) {
  std::string chunk(kChunk, '\0');
  std::int64_t total = 0;
  for (std::size_t count = 1; count > 0 && total <= most; total += static_cast<std::int64_t>(count))
    count = source(chunk.data(), chunk.size());
  return total;
}

}  // namespace

Unzipped open_unzipped(const std::string& path) {
  const auto inflater = std::make_shared<Inflater>(runtime::open_source(path), path);
  std::optional<std::int64_t> most_bytes = runtime::length_of(path);
  // The files of /proc claim to be empty.
  if (most_bytes == 0) most_bytes.reset();
  if (most_bytes && inflater->is_zipped()) *most_bytes *= kBestDeflateRatio;
  return {[inflater](char* to, std::size_t most) { return inflater->read(to, most); },
          inflater->is_zipped(), most_bytes};
}

std::string read_unzipped(const std::string& path, std::int64_t max_bytes) {
  const Unzipped file = open_unzipped(path);
  const bool is_too_long =
      file.most_bytes > max_bytes &&
      (!file.was_zipped || count_bytes(open_unzipped(path).source, max_bytes) > max_bytes);
  if (!is_too_long) {
    const auto most = static_cast<std::size_t>(std::max<std::int64_t>(max_bytes, 0));
    std::string bytes = runtime::read_up_to(file.source, most + 1);
    if (bytes.size() <= most) return bytes;
  }
  throw FormatError(
      fmt::format("'{}' holds more than the limit of {} bytes: raise max_bytes", path, max_bytes));
}

void require_room(const std::string& what, std::int64_t bytes, std::int64_t max_bytes) {
  if (bytes <= max_bytes) return;
  throw FormatError(fmt::format("{} needs {} bytes of memory, but the limit is {}: raise max_bytes",
                                what, bytes, max_bytes));
}

}  // namespace croton::data
