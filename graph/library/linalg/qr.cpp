#include "croton/type_info.hpp"
#include "library_routines.hpp"
#include "linalg/matrices.hpp"
#include "routines/compiled_in.hpp"

namespace croton::linalg {
namespace {

template <class T>
struct Compiled {
#include "linalg/c/blocked_qr.inc"
#include "linalg/c/qr.inc"
};

struct Qr {
  bool complete = false;
  void list(auto& each) { each(complete); }
};

const char* factors(const ir::Typed& typed) { return typed.get<Qr>().complete ? "mm,mn" : "mk,kn"; }

Size work_on_gpu(const ir::Node& node) {
  return node.inputs[0].shape(-2) * (node.inputs[0].shape(-1) + node.types[0].shape.back()) +
         shorter_side(node);
}

Size scratch(const ir::Node& node) {
  const Tensor& a = node.inputs[0];
  const Size& kept = node.types[0].shape.back();
  return routines::bytes_of(node, a.shape(-2) * (a.shape(-1) + kept) + kept);
}

Size blocked_scratch(const ir::Node& node) {
  const Size most_rows = maximum(node.inputs[0].shape(-1), node.types[0].shape.back());
  return scratch(node) + routines::bytes_of(node, spare_for(shorter_side(node), most_rows));
}

Size excess(const ir::Node& node) { return work_beyond(node, 72, 15); }

constexpr ir::BlockedForm kBlocked{BLOCKED_C(qr), blocked_scratch, excess};

Tensors reverse_qr(ir::Reverse& reverse) {
  const Tensor& a = reverse.input();
  const Size count = minimum(a.shape(-2), a.shape(-1));
  const auto top = [&](const Tensor& x) {
    return functions::slice_axis(x, x.ndim() - 2, 0, count);
  };
  const Tensor q = columns_before(reverse.output(0), count);
  const Tensor r = columns_before(top(reverse.output(1)), count);
  const Tensor for_r = top(reverse.cotangent(1));
  Tensor for_q = fold_complement(reverse.output(0), reverse.cotangent(0), count);
  // Of a wide matrix, the square part settles Q, and the rest of R is Q' times the rest.
  const bool wide = a.shape(-1) != count;
  if (wide) for_q = for_q + matmul(columns_from(a, count), transposed(columns_from(for_r, count)));

  const Tensor m =
      matmul(r, transposed(columns_before(for_r, count))) - matmul(transposed(for_q), q);
  const Tensor mirrored = where(distance_above(count, count) <= 0, m, transposed(m));
  // A column that depends on the earlier ones leaves a pivot of rounding errors, which counts as 0.
  const Tensor noise = 64 * finfo(r.dtype()).eps * per_column(largest_magnitude(transposed(r), 1));
  const Tensor pivoted = where((distance_above(count, count) == 0) & (abs(r) <= noise), 0, r);
  const Tensor square =
      transposed(solve_triangular(pivoted, transposed(for_q + matmul(q, mirrored))));
  if (!wide) return {square};
  return {ir::concatenate({square, matmul(q, columns_from(for_r, count))}, a.ndim() - 1)};
}

}  // namespace

constinit const ir::Primitive kQr = routines::primitive(
    {.name = "qr",
     .reverse = keeping_zeros<reverse_qr>,
     .read = ir::Typed::read<Qr>,
     .signature = {.inputs = "mn", .results_for = factors},
     .routine = {
         C_FOR_FLOATS(qr),
         scratch,
         {.launcher = Launcher::matrices, .source = &cuda_files::reflection, .work = work_on_gpu},
         &kBlocked}});
const ir::Savable kSavable{&kQr};

QRResult qr(const Operand& x, const QROptions& options) {
  const ir::PublicCall call("qr", x.site());
  const bool complete = options.mode == "complete";
  if (!complete && options.mode != "reduced") {
    ir::fail<Error>(R"(the mode must be "reduced" or "complete", not "{}")", options.mode);
  }
  const DType answer = answer_type({x});
  const Tensors parts = routines::call(kQr, {as_matrices(x, answer)}, Qr{complete});
  return {ir::cast(parts[0], answer), ir::cast(parts[1], answer)};
}

}  // namespace croton::linalg
