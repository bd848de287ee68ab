// Saved functions. An input that begins without the magic bytes gets a header with true checksums.

#include <optional>

#include "calling.hpp"
#include "function/saving.hpp"
#include "host/reading.hpp"
#include "saved/format.hpp"
#include "target.hpp"

namespace croton::fuzz {

void try_input(std::string_view bytes) {
  std::string file(bytes);
  if (!bytes.starts_with('\x89')) saved::seal(file.insert(0, saved::kHeaderBytes, '\0'));
  std::optional<Function> loaded;
  const FunctionOptions options{.mode = Mode::interpret};
  if (!succeeds([&] { loaded = compiler::load_from(runtime::source_of(file), "it", options); }))
    return;
  succeeds<Error>([&] { compiler::saved_bytes(*loaded); });
  call_if_small(*loaded, true);
}

}  // namespace croton::fuzz
