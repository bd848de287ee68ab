// ONNX models, with a folder of external data.

#include <filesystem>
#include <optional>

#include "calling.hpp"
#include "function/saving.hpp"
#include "host/reading.hpp"
#include "import/load.hpp"
#include "target.hpp"

namespace croton::fuzz {
namespace {

/// The real limits would let each input take seconds.
constexpr onnx::Allowance kSmallAllowance{.nodes = 1 << 10, .bytes = 1 << 20};

}  // namespace

void try_input(std::string_view bytes) {
  // run.py starts the target in a folder that holds only the seeds' external data.
  static const std::string kPath = std::filesystem::current_path() / "model.onnx";
  std::optional<Function> function;
  const auto import = [&] {
    function = onnx::import_model(onnx::decode(runtime::source_of(bytes), kPath, kSmallAllowance),
                                  {.mode = Mode::interpret});
  };
  if (!succeeds<Error>(import)) return;
  try {
    compiler::saved_bytes(*function);
  } catch (const Error& error) {
    // The writer tests its file with the reader, which so vouches for every imported node.
    const std::string_view cause = error.what();
    if (cause.find("limit") == std::string_view::npos &&
        cause.find("fit in 64 bits") == std::string_view::npos)
      throw;
  }
  call_if_small(*function, false);
}

}  // namespace croton::fuzz
