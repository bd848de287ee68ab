#include "signal/fft.hpp"

#include "library_routines.hpp"

#include "routines/compiled_in.hpp"

namespace croton::signal {
namespace {

template <class T>
struct Compiled {
#include "signal/c/blocked_fft.inc"
#include "signal/c/fft.inc"
};

struct Flags {
  bool is_adjoint = false;
  bool is_real = false;
  bool halves_ends = false;
  /// Whether the length is the table's size, which may be less than the room for it.
  bool takes_size = false;
  void list(auto& each) { each(is_adjoint, is_real, halves_ends, takes_size); }
};

/// A routine learns sizes only from its inputs' shapes, so empty inputs carry them, two in each.
enum Carried : std::uint8_t { kLength, kRoom, kSignals, kSamples, kCount, kSlots };
constexpr int kFirstCarrier = 5;

Tensors carriers_of(const Shape& sizes, DType dtype) {
  Tensors carriers;
  for (std::size_t i = 0; i < sizes.size(); i += 2)
    carriers.push_back(ir::zeros_of({dtype, {0, sizes[i], sizes[i + 1]}}));
  return carriers;
}

Size carried(const ir::Node& node, Carried which) {
  return node.inputs[kFirstCarrier + which / 2].shape(1 + which % 2);
}

/// Two buffers of complex numbers for each task.
Size buffer_elements(const ir::Node& node) {
  return carried(node, kSlots) * 4 * (carried(node, kRoom) + 2);
}

Size plain_scratch(const ir::Node& node) { return routines::bytes_of(node, buffer_elements(node)); }

Size blocked_scratch(const ir::Node& node) {
  constexpr std::int64_t kWidestVector = 64;
  return buffer_elements(node) * kWidestVector;
}

Size excess_of_frames(const ir::Node& node) {
  constexpr std::int64_t kMostWithoutVectors = 3;
  return carried(node, kSignals) * carried(node, kCount) - kMostWithoutVectors;
}

constexpr ir::BlockedForm kBlockedFft{BLOCKED_C(fft), blocked_scratch, excess_of_frames};

// All frames share one table, so they are one item, and the signature only says so.
constinit const ir::Primitive kFft = routines::primitive(
    {.name = "fft",
     .signature = {.inputs = "n"},
     .fits = [](const ir::Node& node) { return node.inputs.size() > kFirstCarrier; },
     .routine = {C_FOR_FLOATS(fft),
                 plain_scratch,
                 {routines::Launcher::columns, &cuda_files::fft},
                 &kBlockedFft}});

/// How many tasks may have buffers of their own. With 0, the plain form works in its results.
Size slots_for(const Transform& transform, const FftTable& table, const Size& frames) {
  constexpr std::int64_t kFramesPerSlot = 32;
  constexpr std::int64_t kMostSlots = 64;
  if (frames == 1 && transform.is_real && !transform.is_adjoint &&
      transform.length == 2 * table.room && table.is_direct)
    return 0;
  return maximum(minimum(frames / kFramesPerSlot, kMostSlots), 1);
}

}  // namespace

Tensors run_fft(const Tensors& inputs, const Transform& transform, const Layout& layout,
                const Shape& shape, const std::optional<FftTable>& given) {
  const DType dtype = inputs[0].dtype();
  const FftTable table = given ? *given : table_for(transform, dtype);
  const ir::Type none{dtype, {0}};
  const ir::Type flat{dtype, {ir::product(shape)}};
  const auto input = [&](std::size_t i) {
    return i < transform.parts() ? ir::reshape(inputs[i], {inputs[i].size()}) : ir::zeros_of(none);
  };
  const Tensor window = inputs.size() > transform.parts() ? inputs.back() : ir::zeros_of(none);
  const Tensor size =
      table.room.is_static() ? ir::zeros_of({int64, {0}}) : ir::reshape(table.size, {1});
  const Shape sizes{transform.length,    table.room,
                    layout.signals,      layout.samples,
                    layout.count,        slots_for(transform, table, layout.signals * layout.count),
                    layout.signal.hop,   layout.signal.step,
                    layout.spectrum.hop, layout.spectrum.step};
  const bool gives_reals = transform.is_adjoint && transform.is_real;
  // A GPU shares out the columns of the first result, so that one is empty, with one for each
  // frame.
  const ir::Type columns{dtype, {0, layout.signals * maximum(layout.count, 1)}};
  const Tensors made = ir::make_nodes(
      kFft,
      ir::joined({table.entries, window, input(0), input(1), size}, carriers_of(sizes, dtype)),
      {Flags{transform.is_adjoint, transform.is_real, transform.halves_ends,
             table.is_direct && !transform.is_real}},
      {columns, flat, gives_reals ? none : flat});
  Tensors results{ir::reshape(made[1], shape)};
  if (!gives_reals) results.push_back(ir::reshape(made[2], shape));
  return results;
}

}  // namespace croton::signal
