// IDX files, gzipped or not.

#include "croton/data.hpp"
#include "host/descriptor.hpp"
#include "target.hpp"

namespace croton::fuzz {

void try_input(std::string_view bytes) {
  const auto file = runtime::Descriptor::in_memory(bytes);
  succeeds([&] {
    const Array array = data::read_idx(file.path(), {.max_bytes = 1 << 20});
    expect(bytes[0] != 0 || bytes.size() == 4 + 4 * array.shape().size() + array.nbytes(),
           "a plain file is its header and its elements");
  });
}

}  // namespace croton::fuzz
