// The routines as the interpreter runs them: with one lane, as a check on the vector code.

#include <cmath>
#include <limits>

#include "routines/routine.hpp"

namespace croton::routines {
namespace {

using Function = void (*)(const void* const*, void* const*, const std::int64_t*, void*);

#define CT_LANES 1
#define CT_NAN std::numeric_limits<T>::quiet_NaN()
#define NAME(name) routine_##name
#define WRAPPING std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>
#define IS_NAN(x) std::isnan(x)
#define SQRT(x) std::sqrt(x)
#define ABS(x) std::abs(x)
#define EPSILON std::numeric_limits<T>::epsilon()
#define SMALL std::sqrt(std::numeric_limits<T>::min())
#define VECTOR Vector
#define WIDTH std::int64_t{1}
#define LOAD(p) (*(p))
#define AT(p) (*(p))
#define HELPER static

template <class T>
struct Routines {
#include "linalg/c/cholesky.inc"
#include "linalg/c/eigh.inc"
#include "linalg/c/lu.inc"
#include "linalg/c/lu_cofactors.inc"
#include "linalg/c/lu_determinant.inc"
#include "linalg/c/lu_solve.inc"
#include "linalg/c/qr.inc"
#include "linalg/c/solve_triangular.inc"
#include "linalg/c/svd.inc"
#include "ordering/c/argsort.inc"
#include "ordering/c/searchsorted.inc"
#include "ordering/c/top_k.inc"
#include "routines/c/accumulate.inc"
#include "routines/c/cumsum.inc"
#include "routines/c/recurrence.inc"

  static Function named(std::string_view name) {
    if (name == "accumulate") return NAME(accumulate);
    if (name == "argsort") return NAME(argsort);
    if (name == "searchsorted") return NAME(searchsorted);
    if (name == "top_k") return NAME(top_k);
    if constexpr (std::is_floating_point_v<T>) {
      if (name == "cholesky") return NAME(cholesky);
      if (name == "cumsum") return NAME(cumsum);
      if (name == "eigh") return NAME(eigh);
      if (name == "lu") return NAME(lu);
      if (name == "lu_cofactors") return NAME(lu_cofactors);
      if (name == "lu_determinant") return NAME(lu_determinant);
      if (name == "lu_solve") return NAME(lu_solve);
      if (name == "qr") return NAME(qr);
      if (name == "recurrence") return NAME(recurrence);
      if (name == "solve_triangular") return NAME(solve_triangular);
      if (name == "svd") return NAME(svd);
    }
    return nullptr;
  }
};

template <class... Types>
Function find_among(std::string_view name, DType dtype) {
  for (const Function function :
       {(dtype_of<Types>() == dtype ? Routines<Types>::named(name) : nullptr)...}) {
    if (function != nullptr) return function;
  }
  ir::fail<DTypeError>("{} does not take {}", name, name_of(dtype));
}

void* item_of(const Array& array, std::int64_t item, std::int64_t items) {
  return static_cast<char*>(array.data()) +
         static_cast<std::int64_t>(array.nbytes()) / items * item;
}

}  // namespace

ir::Arrays evaluate(const ir::Evaluation& evaluation) {
  const ir::Node& node = evaluation.node;
  const Function function =
      find_among<float, double, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                 std::uint16_t, std::uint32_t, std::uint64_t>(node.primitive->name,
                                                              node.inputs[0].dtype());
  const int batch_rank = node.attributes.axes[0];
  const std::int64_t items =
      ir::value_of(ir::product(ir::part(node.inputs[0].shape(), 0, batch_rank)), evaluation.sizes);
  std::vector<std::int64_t> numbers;
  for (const Array& input : evaluation.inputs) {
    numbers = ir::joined(numbers, ir::part(input.shape(), batch_rank));
  }
  numbers = ir::joined(numbers, node.attributes.integers);
  const Array scratch = Array::empty(
      uint8, {ir::value_of(node.primitive->routine->scratch_bytes(node), evaluation.sizes)});

  ir::Arrays results;
  for (const int index : ir::axis_range(static_cast<int>(node.types.size()))) {
    results.push_back(evaluation.result(index));
  }
  std::vector<const void*> in(evaluation.inputs.size());
  std::vector<void*> out(results.size());
  for (std::int64_t item = 0; item < items; ++item) {
    const auto address = [&](const Array& array) { return item_of(array, item, items); };
    std::ranges::transform(evaluation.inputs, in.begin(), address);
    std::ranges::transform(results, out.begin(), address);
    function(in.data(), out.data(), numbers.data(), scratch.data());
  }
  return results;
}

}  // namespace croton::routines
