// Files that hold one array.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "croton/data.hpp"
#include "croton/error.hpp"
#include "data/npy.hpp"
#include "data/unzipped.hpp"
#include "host/descriptor.hpp"
#include "host/reading.hpp"

namespace croton::data {
namespace {

std::shared_ptr<void> map_file(const std::string& path, std::int64_t length) {
  const runtime::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // Private and writable, since an Array is. Only a page that is written takes memory.
  void* start = file ? mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                            file.number(), 0)
                     : MAP_FAILED;
  if (start == MAP_FAILED) {
    const std::string cause = runtime::last_system_error();
    throw Error(fmt::format("cannot read '{}': {}", path, cause));
  }
  // What the system reads ahead of a shuffled row would be evicted before its turn.
  if (length > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)) madvise(start, length, MADV_RANDOM);
  return {start, [length](void* mapped) { munmap(mapped, length); }};
}

std::optional<DType> idx_type(char code) {
  constexpr std::pair<char, DType> kTypes[] = {{8, uint8},  {9, int8},     {11, int16},
                                               {12, int32}, {13, float32}, {14, float64}};
  for (const auto& [known, dtype] : kTypes) {
    if (code == known) return dtype;
  }
  return std::nullopt;
}

/// The elements, which begin at the byte `start`. The file's source has been read up to there.
Array read_or_map(const std::string& path, const Unzipped& file, const Elements& elements,
                  std::int64_t start, const ReadOptions& options) {
  const bool is_plain = file.is_plain();
  const std::int64_t length =
      elements.checked_bytes(is_plain ? *file.most_bytes - start : file.most_bytes);
  std::string subject = elements.title;
  if (options.mmap) {
    const std::shared_ptr<void> mapping = is_plain ? map_file(path, start + length) : nullptr;
    char* const bytes = mapping ? static_cast<char*>(mapping.get()) + start : nullptr;
    if (mapping && elements.are_native({bytes, bytes + length}))
      return Array::borrow(elements.dtype, elements.shape, bytes, mapping);
    subject += " can be mapped only as a plain file in C order and little-endian, so it";
  } else if (is_plain) {
    subject += ", unless it is mapped with the option mmap,";
  }
  require_room(subject, length, options.max_bytes);
  return elements.read(file.source);
}

[[noreturn]] void refuse_more(const Elements& elements) {
  throw FormatError(
      fmt::format("{} is damaged: {}, but more follows", elements.title, elements.claim()));
}

}  // namespace

Array read_npy(const std::string& path, const ReadOptions& options) {
  const std::string title = "'" + path + "'";
  const Unzipped file = open_unzipped(path);
  if (file.is_plain() && runtime::read_up_to(runtime::open_source(path), 2) == "PK")
    throw FormatError(title + " is a .npz archive: save one array as a .npy file");
  const auto [elements, start] = read_npy_header(file.source, title);
  Array array = read_or_map(path, file, elements, start, options);
  // NumPy can append arrays to a plain file. Reading to the end has gzip test its checksum.
  if (!file.is_plain() && !runtime::read_up_to(file.source, 1).empty()) refuse_more(elements);
  return array;
}

Array read_idx(const std::string& path, const ReadOptions& options) {
  const std::string title = "'" + path + "'";
  const Unzipped file = open_unzipped(path);
  const std::string magic = runtime::read_up_to(file.source, 4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || !idx_type(magic[2]))
    throw FormatError(title + " is not an IDX file");

  Elements elements{.title = title, .dtype = *idx_type(magic[2]), .big_endian = true};
  elements.shape.resize(static_cast<unsigned char>(magic[3]));
  for (std::int64_t& size : elements.shape) {
    const std::string digits = runtime::read_up_to(file.source, 4);
    if (digits.size() < 4) throw FormatError(title + " is truncated");
    for (const char digit : digits) size = size * 256 + static_cast<unsigned char>(digit);
  }
  const std::int64_t start = 4 + 4 * std::ssize(elements.shape);
  Array array = read_or_map(path, file, elements, start, options);
  const bool more_follows = file.is_plain() ? file.most_bytes > start + elements.checked_bytes({})
                                            : !runtime::read_up_to(file.source, 1).empty();
  if (more_follows) refuse_more(elements);
  return array;
}

}  // namespace croton::data
