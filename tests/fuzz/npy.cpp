// .npy files, gzipped or not, and the archives that hold them.

#include "data/npy.hpp"

#include "data/npz.hpp"
#include "host/descriptor.hpp"
#include "target.hpp"

namespace croton::fuzz {

void try_input(std::string_view bytes) {
  constexpr std::int64_t kMaxBytes = 1 << 20;
  if (data::is_npz(bytes)) {
    succeeds([&] { data::decode_npz(bytes, {"a", "b"}, "it", kMaxBytes); });
    return;
  }
  const auto file = runtime::Descriptor::in_memory(bytes);
  Array read;
  Array decoded;
  const bool is_read = succeeds([&] { read = data::read_npy(file.path(), {kMaxBytes}); });
  if (succeeds([&] { decoded = data::decode_npy(bytes, "it"); }))
    expect(is_read && data::encode_npy(read) == data::encode_npy(decoded), "both readers agree");
  if (!is_read) return;
  const Array mapped = data::read_npy(file.path(), {.max_bytes = kMaxBytes, .mmap = true});
  expect(data::encode_npy(mapped) == data::encode_npy(read), "mapping gives the same");
  const std::string written = data::encode_npy(read);
  expect(data::encode_npy(data::decode_npy(written, "ours")) == written, "it is read back");
}

}  // namespace croton::fuzz
