// ONNX models, with a folder of external data.

#include <filesystem>
#include <optional>

#include "calling.hpp"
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
  require_well_formed(*function);
  call_if_small(*function, false);
}

}  // namespace croton::fuzz
