// If. What a branch of Croton's cannot hold is decided at import instead.

#include "control/control.hpp"
#include "control/parcel.hpp"
#include "operators/common.hpp"

namespace croton::onnx {
namespace {

/// Unlike `cond`, which takes sizes with different names to be equal, this lets all differ.
ir::Parcel parcel_for(const Tensor& first, const Tensor& second) {
  ir::Parcel parcel(ir::type_of(first));
  for (const int axis : ir::axis_range(first.ndim())) {
    const Shape sizes{first.shape(axis), second.shape(axis)};
    if (sizes[0] == sizes[1]) continue;
    parcel.open(axis, ir::depends_on_data(sizes) ? ir::fresh_room() : maximum(sizes[0], sizes[1]));
  }
  return parcel;
}

class Branches {
 public:
  explicit Branches(Call& call) : call_(call), test_(truth_of(call[0])) {
    if (call.graph("then_branch").outputs.size() != call.graph("else_branch").outputs.size())
      call.damaged("has branches with different numbers of outputs");
  }

  Values translate() {
    if (const std::optional<bool> taken = known_truth(call_, test_)) return run(*taken);
    return call_.either([&] { return both(); }, [&] { return only_one(); });
  }

 private:
  Values run(bool taken) { return call_.run(taken ? "then_branch" : "else_branch", {}); }

  void require_alike(const Tensor& first, const Tensor& second) {
    const std::string both = fmt::format("one branch gives {} and the other {}",
                                         ir::describe(first), ir::describe(second));
    if (first.dtype() != second.dtype()) ir::fail<DTypeError>("{}", both);
    if (first.ndim() == second.ndim()) return;
    of_lower_rank_ = first.ndim() < second.ndim();
    ir::fail<ShapeError>("{}, so the condition must be known at import: fix it with constants=",
                         both);
  }

  Values both() {
    std::vector<ir::Parcel> parcels;
    const Tensors wrapped = ir::cond_nodes(test_, [&] {
      const Tensors first = tensors_of(run(true));
      const Tensors second = tensors_of(run(false));
      std::vector<Tensors> results(2);
      for (std::size_t i = 0; i < first.size(); ++i) {
        require_alike(first[i], second[i]);
        const ir::Parcel& parcel = parcels.emplace_back(parcel_for(first[i], second[i]));
        results[0] = ir::joined(std::move(results[0]), parcel.wrap(first[i]));
        results[1] = ir::joined(std::move(results[1]), parcel.wrap(second[i]));
      }
      return results;
    });
    return values_of(ir::unwrap_all(parcels, wrapped));
  }

  /// PyTorch writes `x.squeeze(1)` as "Squeeze if the size is 1", and means it to be.
  Values only_one() {
    const Known* test = call_.known(test_);
    if (!of_lower_rank_ || test == nullptr) return run(fixed_truth(call_, test_));
    const bool taken = *of_lower_rank_ != call_.guesses_contrary();
    call_.require(ir::require(
        sizes_in(*test)[0], ir::Relation::equal, taken ? 1 : 0,
        fmt::format("the branches differ in rank, so only the {} branch was imported, which these "
                    "sizes do not take: fix them with shapes=",
                    taken ? "first" : "second")));
    return run(taken);
  }

  Call& call_;
  Tensor test_;
  /// If the branches differ in rank, the condition under which it is the lower one.
  std::optional<bool> of_lower_rank_;
};

constexpr Operator kOperators[] = {
    {"If", 1, [](Call& call) { return Branches(call).translate(); },
     "Known: the condition, if the branches give sequences. See "
     "[ranks](#ranks-that-depend-on-sizes)."},
};

}  // namespace

Operators branch_operators() { return kOperators; }

}  // namespace croton::onnx
