// Tridiagonal systems, in linear time.

#include "library_routines.hpp"
#include "linalg/matrices.hpp"
#include "routines/compiled_in.hpp"

namespace croton::linalg {

extern const ir::Primitive kSolveTridiagonal;

namespace {

template <class T>
struct Compiled {
#include "linalg/c/solve_tridiagonal.inc"
};

Size scratch(const ir::Node& node) {
  return routines::bytes_of(node, 2 * node.inputs[0].shape(-2));
}

Tensors reverse_tridiagonal(ir::Reverse& reverse) {
  const Tensor& x = reverse.output();
  const Tensor for_b = routines::call(kSolveTridiagonal, {reverse.cotangent(), reverse.input(1),
                                                          reverse.input(3), reverse.input(2)})[0];
  // A diagonal of -for_b x', from its first element on.
  const auto along = [&](const Tensor& diagonal, const Size& row, const Size& column) {
    const auto rows_from = [&](const Tensor& y, const Size& first) {
      return functions::slice_axis(y, y.ndim() - 2, first, diagonal.shape(-1));
    };
    const Tensor products =
        ir::map(ir::chain_product(reverse.zeros), {rows_from(for_b, row), rows_from(x, column)});
    return -sum(products, {.axis = -1});
  };
  const Size second = minimum(x.shape(-2), 1);
  return {for_b, along(reverse.input(1), 0, 0), along(reverse.input(2), second, 0),
          along(reverse.input(3), 0, second)};
}

}  // namespace

constinit const ir::Primitive kSolveTridiagonal = routines::primitive(
    {.name = "solve_tridiagonal",
     .reverse = keeping_zeros<reverse_tridiagonal>,
     .signature = {"mn,m,l,l", "mn"},
     .routine = {C_FOR_FLOATS(solve_tridiagonal), scratch, {Launcher::matrices}}});
const ir::Savable kSavable{&kSolveTridiagonal};

Tensor solve_tridiagonal(const Operand& lower, const Operand& diagonal, const Operand& upper,
                         const Operand& b) {
  const ir::PublicCall call("solve_tridiagonal", lower.site());
  const DType answer = answer_type({lower, diagonal, upper, b});
  const auto as_column = [&](const Tensor& vector) {
    functions::require_rank_at_least(vector, 1);
    return as_matrices(per_row(vector), answer);
  };
  const Tensor middle = as_column(diagonal);
  const auto as_shorter = [&](const Tensor& vector, const char* name) {
    const Tensor column = as_column(vector);
    return functions::with_size(
        column, column.ndim() - 2, maximum(diagonal.shape(-1) - 1, 0),
        fmt::format("the {} diagonal must be one shorter than the main one, but the shapes are "
                    "{} and {}",
                    name, ir::describe(vector.shape()), ir::describe(diagonal.shape())));
  };
  functions::require_rank_at_least(b, 1);
  const Tensor right = as_matrices(b.ndim() == 1 ? per_row(b) : Tensor(b), answer);
  Tensors inputs{
      functions::with_size(right, right.ndim() - 2, diagonal.shape(-1),
                           fmt::format("cannot solve diagonals of shape {} for {}",
                                       ir::describe(diagonal.shape()), ir::describe(b.shape()))),
      middle, as_shorter(lower, "lower"), as_shorter(upper, "upper")};
  std::vector<Shape> batches;
  for (const Tensor& input : inputs) batches.push_back(batch_of(input));
  const Shape batch = ir::common_shape(batches);
  for (Tensor& input : inputs) input = with_batch(input, batch);
  for (const int i : {1, 2, 3}) inputs[i] = squeeze(inputs[i], -1);
  const Tensor x = routines::call(kSolveTridiagonal, inputs)[0];
  return ir::cast(b.ndim() == 1 ? squeeze(x, -1) : x, answer);
}

}  // namespace croton::linalg
