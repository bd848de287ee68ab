// Eigenvalues and singular values. Both routines give the values first.

#include <cmath>

#include "croton/derivatives.hpp"
#include "croton/type_info.hpp"
#include "library_routines.hpp"
#include "linalg/matrices.hpp"
#include "routines/compiled_in.hpp"

namespace croton::linalg {

extern const ir::Primitive kEigh, kSvd;

namespace {

template <class T>
struct Compiled {
#include "linalg/c/blocked_eigh.inc"
#include "linalg/c/blocked_svd.inc"
#include "linalg/c/eigh.inc"
#include "linalg/c/svd.inc"
};

enum class Vectors : std::uint8_t {
  none,
  wanted,
  /// For the gradient of values that another node gave, if the cost uses all of them or only some.
  beside_all_values,
  beside_some_values,
};

struct Eigh {
  Vectors vectors = Vectors::none;
  void list(auto& each) { each(vectors); }
};

struct Svd {
  Vectors vectors = Vectors::none;
  bool full = false;
  void list(auto& each) { each(vectors, full); }
};

const char* eigh_results(const ir::Typed& typed) {
  const Vectors vectors = typed.get<Eigh>().vectors;
  if (vectors > Vectors::beside_some_values) return nullptr;
  return vectors == Vectors::none ? "n" : "n,nn";
}

const char* svd_results(const ir::Typed& typed) {
  const auto [vectors, full] = typed.get<Svd>();
  if (vectors > Vectors::beside_some_values) return nullptr;
  if (vectors == Vectors::none) return "k";
  return full ? "k,mm,nn" : "k,mk,kn";
}

Vectors beside_values(const ir::Reverse& reverse) {
  return reverse.zeros == ir::Zeros::none ? Vectors::beside_all_values
                                          : Vectors::beside_some_values;
}

Vectors vectors_of(const ir::Reverse& reverse) {
  const ir::Node& node = reverse.node;
  return node.primitive == &kEigh ? node.get<Eigh>().vectors : node.get<Svd>().vectors;
}

/// Whether a zero in a vector's cotangent means that the vector is unused, and not just a flat
/// spot.
bool zeros_mean_unused(const ir::Reverse& reverse) {
  if (vectors_of(reverse) <= Vectors::wanted) return reverse.zeros != ir::Zeros::none;
  return vectors_of(reverse) == Vectors::beside_some_values;
}

template <Tensors (*Rule)(ir::Reverse&)>
Tensors keeping_unused(ir::Reverse& reverse) {
  return zeros_mean_unused(reverse) ? keep_zeros(reverse, Rule(reverse)) : Rule(reverse);
}

Tensors eigh_of(const Tensor& a, Vectors vectors) {
  return routines::call(kEigh, {a}, Eigh{vectors});
}

Tensors svd_of(const Tensor& a, Vectors vectors, bool full = false) {
  return routines::call(kSvd, {a}, Svd{vectors, full});
}

Size elements_of_vectors(const ir::Node& node) {
  Size total = 0;
  for (const ir::Type& type : ir::part(node.types, 1)) {
    total = total + ir::product(ir::part(type.shape, type.shape.size() - 2));
  }
  return total;
}

Size eigh_scratch(const ir::Node& node) {
  const Size& side = node.inputs[0].shape(-1);
  return routines::bytes_of(node, side * (side + 2) + elements_of_vectors(node));
}

Size svd_scratch(const ir::Node& node) {
  const Size& count = node.types[0].shape.back();
  const Size length = maximum(node.inputs[0].shape(-2), node.inputs[0].shape(-1));
  return routines::bytes_of(node,
                            count * (length + count + 3) + length + elements_of_vectors(node));
}

/// Reflections, a panel of updates and a merge use the same spare elements in turn.
Size spare_of_spectrum(const Size& count, const Size& rows) {
  return maximum(spare_for(count, rows), 112 * count + 256);
}

Size blocked_eigh_scratch(const ir::Node& node) {
  const Size& side = node.inputs[0].shape(-1);
  return eigh_scratch(node) +
         routines::bytes_of(node, elements_of_vectors(node) + spare_of_spectrum(side, side));
}

Size blocked_svd_scratch(const ir::Node& node) {
  const Size& count = node.types[0].shape.back();
  const Size length = maximum(node.inputs[0].shape(-2), node.inputs[0].shape(-1));
  const Size spare = spare_of_spectrum(count, node.get<Svd>().full ? length : count);
  return svd_scratch(node) + routines::bytes_of(node, count * count + spare);
}

Size svd_excess(const ir::Node& node) {
  return work_beyond(node, node.get<Svd>().vectors == Vectors::none ? 112 : 76, 7);
}

constexpr ir::BlockedForm kBlockedEigh{BLOCKED_C(eigh), blocked_eigh_scratch, side_beyond<84>};
constexpr ir::BlockedForm kBlockedSvd{BLOCKED_C(svd), blocked_svd_scratch, svd_excess};

/// It holds the matrix, the vectors and the short arrays that spectra.inc lays out.
Size work_on_gpu(const ir::Node& node) {
  const Size count = shorter_side(node);
  return node.inputs[0].shape(-2) * node.inputs[0].shape(-1) + elements_of_vectors(node) +
         count * (node.primitive == &kEigh ? 5 : count + 8);
}

/// `numerator / gap`, or 0 where `harmless`, with derivatives to match.
Tensor divide_unless(const Tensor& harmless, const Tensor& numerator, const Tensor& gap) {
  return where(harmless, 0, numerator / where(harmless, 1, gap));
}

/// The antisymmetric part of `overlaps`, over the gaps between values: how the vectors' turning
/// into each other moves the cost. Where a gap closes, the answer is 0 if the cost cannot tell the
/// two vectors apart. Otherwise it would be a quotient of rounding errors, and is NaN.
Tensor turning(const ir::Reverse& reverse, const Tensor& overlaps, const Tensor& gaps) {
  const Tensor skew = (overlaps - transposed(overlaps)) / 2;
  const double eps = finfo(gaps.dtype()).eps;
  const Tensor scale = per_matrix(largest_magnitude(reverse.output(), 1));
  Tensor size = Operand(0);
  for (const Tensor& cotangent : ir::part(reverse.cotangents, 1)) {
    if (cotangent.defined()) size = size + largest_magnitude(cotangent, 2);
  }
  size = per_matrix(size);
  // A gap and a skew that are both this small leave 8 digits in float64, and 2 in float32.
  const double narrow = gaps.dtype() == float64 ? 1e-8 : 1e-5;
  const Tensor tied = abs(gaps) <= 64 * eps * scale;
  const Tensor close = abs(gaps) <= narrow * scale;
  const Tensor is_lost = tied | (close & (abs(skew) <= narrow * size));

  Tensor harmless = distance_above(gaps.shape(-2), gaps.shape(-1)) == 0;
  if (!reverse.cotangents[0].defined() && vectors_of(reverse) == Vectors::wanted) {
    harmless = harmless | (close & (abs(skew) <= where(tied, std::sqrt(eps), 256 * eps) * size));
  } else if (zeros_mean_unused(reverse)) {
    harmless = harmless | (close & (overlaps == 0) & (transposed(overlaps) == 0));
  }
  // The quotient's own derivative divides by the gap again, and so is lost at a wider one.
  const Tensor is_rough = (abs(gaps) <= (gaps.dtype() == float64 ? 1e-5 : 1e-3) * scale) &
                          (abs(skew) * scale <= 16 * abs(gaps) * size);
  const Tensor kinked =
      ir::elementwise("kink", {gaps, where(is_rough, gaps - stop_gradient(gaps), 1)});
  return divide_unless(harmless, skew, where(is_lost, NAN, kinked));
}

bool uses_vectors(const ir::Reverse& reverse) {
  return std::ranges::any_of(ir::part(reverse.cotangents, 1), &Tensor::defined);
}

Tensors reverse_eigh(ir::Reverse& reverse) {
  const Tensor v = reverse.outputs.size() > 1 ? reverse.output(1)
                                              : eigh_of(reverse.input(), beside_values(reverse))[1];
  Tensor left = v * per_column(reverse.cotangent(0));
  if (uses_vectors(reverse)) {
    const Tensor gaps = per_column(reverse.output()) - per_row(reverse.output());
    left = left + matmul(v, turning(reverse, matmul(transposed(v), reverse.cotangent(1)), gaps));
  }
  return {symmetrised(matmul(left, transposed(v)))};
}

/// The part of singular vectors' cotangent that leaves their span, over the singular values.
/// Undefined if they span everything.
Tensor beyond_span(const ir::Reverse& reverse, const Tensor& vectors, const Tensor& cotangent) {
  if (vectors.shape(-2) == vectors.shape(-1)) return {};
  const Tensor outside = cotangent - matmul(vectors, matmul(transposed(vectors), cotangent));
  const Tensor values = per_column(reverse.output());
  Tensor harmless = Operand(vectors.shape(-2)) == vectors.shape(-1);
  if (zeros_mean_unused(reverse)) harmless = harmless | ((values == 0) & (outside == 0));
  return divide_unless(harmless, outside, values);
}

Tensors reverse_svd(ir::Reverse& reverse) {
  const Tensors all = reverse.outputs.size() > 1 ? reverse.outputs
                                                 : svd_of(reverse.input(), beside_values(reverse));
  const Tensor& s = all[0];
  const Size& count = s.shape(-1);
  const Tensor u = columns_before(all[1], count);
  const Tensor v = columns_before(transposed(all[2]), count);
  Tensor left = u * per_column(reverse.cotangent(0));
  if (!uses_vectors(reverse)) return {matmul(left, transposed(v))};

  const Tensor for_u = fold_complement(all[1], reverse.cotangent(1), count);
  const Tensor for_v = fold_complement(transposed(all[2]), transposed(reverse.cotangent(2)), count);
  const Tensor j = matmul(transposed(u), for_u);
  const Tensor k = matmul(transposed(v), for_v);
  left = left + matmul(u, turning(reverse, j + k, per_column(s) - per_row(s)) +
                              turning(reverse, j - k, per_column(s) + per_row(s)));
  const Tensor beyond_u =
      reverse.cotangents[1].defined() ? beyond_span(reverse, u, for_u) : Tensor();
  const Tensor beyond_v =
      reverse.cotangents[2].defined() ? beyond_span(reverse, v, for_v) : Tensor();
  const Tensor gradient = matmul(beyond_u.defined() ? left + beyond_u : left, transposed(v));
  return {beyond_v.defined() ? gradient + matmul(u, transposed(beyond_v)) : gradient};
}

}  // namespace

constinit const ir::Primitive kEigh =
    routines::primitive({.name = "eigh",
                         .reverse = keeping_unused<reverse_eigh>,
                         .read = ir::Typed::read<Eigh>,
                         .signature = {.inputs = "nn", .results_for = eigh_results},
                         .routine = {C_FOR_FLOATS(eigh),
                                     eigh_scratch,
                                     {.launcher = Launcher::matrices,
                                      .source = &cuda_files::spectra,
                                      .work = work_on_gpu,
                                      .results = 2},
                                     &kBlockedEigh}});
constinit const ir::Primitive kSvd =
    routines::primitive({.name = "svd",
                         .reverse = keeping_unused<reverse_svd>,
                         .read = ir::Typed::read<Svd>,
                         .signature = {.inputs = "mn", .results_for = svd_results},
                         .routine = {C_FOR_FLOATS(svd),
                                     svd_scratch,
                                     {.launcher = Launcher::matrices,
                                      .source = &cuda_files::spectra,
                                      .work = work_on_gpu,
                                      .results = 3},
                                     &kBlockedSvd}});
const ir::Savable kSavable{&kEigh, &kSvd};

EighResult eigh(const Operand& x) {
  const ir::PublicCall call("eigh", x.site());
  const DType answer = answer_type({x});
  const Tensors parts = eigh_of(squared_off(as_matrices(x, answer)), Vectors::wanted);
  return {ir::cast(parts[0], answer), ir::cast(parts[1], answer)};
}

Tensor eigvalsh(const Operand& x) {
  const ir::PublicCall call("eigvalsh", x.site());
  const DType answer = answer_type({x});
  return ir::cast(eigh_of(squared_off(as_matrices(x, answer)), Vectors::none)[0], answer);
}

SVDResult svd(const Operand& x, SVDOptions options) {
  const ir::PublicCall call("svd", x.site());
  const DType answer = answer_type({x});
  const Tensors parts = svd_of(as_matrices(x, answer), Vectors::wanted, options.full_matrices);
  return {ir::cast(parts[1], answer), ir::cast(parts[0], answer), ir::cast(parts[2], answer)};
}

Tensor svdvals(const Operand& x) {
  const ir::PublicCall call("svdvals", x.site());
  const DType answer = answer_type({x});
  return ir::cast(svd_of(as_matrices(x, answer), Vectors::none)[0], answer);
}

}  // namespace croton::linalg
