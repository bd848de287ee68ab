// TFLite models.

#include <optional>

#include "calling.hpp"
#include "target.hpp"
#include "tflite/import/load.hpp"

namespace croton::fuzz {
namespace {

/// The real limit would let each input take seconds.
constexpr std::int64_t kSmallAllowance = 1 << 7;

}  // namespace

void try_input(std::string_view bytes) {
  for (const bool dynamic : {false, true}) {
    std::optional<Function> function;
    const auto import = [&] {
      const tflite::Model model = tflite::model_in(bytes);
      tflite::scales_in(model);
      function = tflite::import_model(model, {.dynamic = dynamic, .mode = Mode::interpret},
                                      kSmallAllowance);
    };
    if (!succeeds<Error>(import)) continue;
    require_well_formed(*function);
    call_if_small(*function, false);
  }
}

}  // namespace croton::fuzz
