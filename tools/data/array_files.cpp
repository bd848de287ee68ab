// Files that hold one array.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "croton/data.hpp"
#include "croton/error.hpp"
#include "data/npy.hpp"
#include "data/unzipped.hpp"
#include "host/descriptor.hpp"
#include "values/extents.hpp"

namespace croton::data {
namespace {

/// Empty for a pipe, a device or a file that is not there.
std::optional<std::int64_t> length_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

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

}  // namespace

Array read_npy(const std::string& path, const ReadOptions& options) {
  const std::string title = "'" + path + "'";
  const std::int64_t length = length_of(path).value_or(0);
  const std::string start = length > 0 ? runtime::read_up_to(runtime::open_source(path), 2) : "";
  if (start == "PK") throw FormatError(title + " is a .npz archive: save one array as a .npy file");
  if (start != "\x93N") return decode_npy(read_unzipped(path, options.max_bytes), title);

  const std::shared_ptr<void> mapping = map_file(path, length);
  const NpyContents contents =
      parse_npy({static_cast<const char*>(mapping.get()), static_cast<std::size_t>(length)}, title);
  if (contents.is_native()) {
    return Array::borrow(contents.dtype, contents.shape,
                         const_cast<char*>(contents.elements.data()), mapping);
  }
  require_room(title + " can be mapped only if it is in C order and little-endian, so it",
               std::ssize(contents.elements), options.max_bytes);
  return contents.copy();
}

Array read_idx(const std::string& path, const ReadOptions& options) {
  const std::string title = "'" + path + "'";
  const runtime::Source source = open_unzipped(path);
  const std::string magic = runtime::read_up_to(source, 4);
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || !idx_type(magic[2]))
    throw FormatError(title + " is not an IDX file");
  const DType dtype = *idx_type(magic[2]);

  runtime::Extents shape(static_cast<unsigned char>(magic[3]));
  for (std::int64_t& size : shape) {
    const std::string digits = runtime::read_up_to(source, 4);
    if (digits.size() < 4) throw FormatError(title + " is truncated");
    for (const char digit : digits) size = size * 256 + static_cast<unsigned char>(digit);
  }
  const std::string claim =
      fmt::format("its header promises {}{}", name_of(dtype), runtime::describe(shape));
  std::int64_t bytes = 0;
  try {
    bytes = runtime::element_count(shape) * static_cast<std::int64_t>(itemsize(dtype));
  } catch (const ShapeError&) {
    throw FormatError(fmt::format("{} is damaged: {}", title, claim));
  }
  const FormatError truncated(fmt::format("{} is truncated: {}", title, claim));
  constexpr std::int64_t kBestGzipRatio = 1032;
  if (bytes / kBestGzipRatio > length_of(path).value_or(bytes)) throw FormatError(truncated);
  require_room(title, bytes, options.max_bytes);

  Array array = Array::empty(dtype, shape);
  for (std::size_t filled = 0; filled < array.nbytes();) {
    const std::size_t count =
        source(static_cast<char*>(array.data()) + filled, array.nbytes() - filled);
    if (count == 0) throw FormatError(truncated);
    filled += count;
  }
  if (!runtime::read_up_to(source, 1).empty())
    throw FormatError(fmt::format("{} is damaged: {}, but more follows", title, claim));
  make_native(array, true);
  return array;
}

}  // namespace croton::data
