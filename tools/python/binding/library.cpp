// The tensor functions.

#include "bind.hpp"
#include "croton/activations.hpp"
#include "croton/convolution.hpp"
#include "croton/creation.hpp"
#include "croton/elementwise.hpp"
#include "croton/linalg.hpp"
#include "croton/manipulation.hpp"
#include "croton/numerical.hpp"
#include "croton/operators.hpp"
#include "croton/ordering.hpp"
#include "croton/pooling.hpp"
#include "croton/products.hpp"
#include "croton/reductions.hpp"
#include "croton/resampling.hpp"
#include "croton/special.hpp"
#include "croton/spectral.hpp"
#include "croton/type_info.hpp"
#include "ir/coerce.hpp"

namespace croton::python {

// Argument-dependent lookup finds the readers, so they cannot be in an unnamed namespace.

static SizeOrReal read(const Argument& argument, As<SizeOrReal>) {
  if (PyIndex_Check(argument.value.ptr()) != 0 || argument.is_text()) return argument.as<Size>();
  return argument.as<double>();
}

static linalg::NormOrder read(const Argument& argument, As<linalg::NormOrder>) {
  if (argument.is_text()) return argument.as<std::string>();
  return argument.as<double>();
}

PerAxis read(const Argument& argument, As<PerAxis>) {
  return argument.as<std::vector<std::int64_t>>();
}

Padding read(const Argument& argument, As<Padding>) {
  if (argument.is_text()) return argument.as<std::string>();
  Padding padding(PerAxis{});
  for (const auto& ends : argument.as<std::vector<std::vector<std::int64_t>>>()) {
    if (ends.empty() || ends.size() > 2) argument.refuse("an int or a pair for each axis");
    padding.before.values.push_back(ends.front());
    padding.after.values.push_back(ends.back());
  }
  return padding;
}

namespace {

void bind_numerical(const Binder& bind) {
  CROTON_BIND(allclose);
  CROTON_BIND(argwhere);
  CROTON_BIND(convolve);
  CROTON_BIND(corrcoef);
  CROTON_BIND(cov);
  CROTON_BIND(flatnonzero);
  CROTON_BIND(isin);
  CROTON_BIND(logcumsumexp);
  CROTON_BIND(nanmax);
  CROTON_BIND(nanmin);
  CROTON_BIND(polyval);
  CROTON_BIND(ptp);
  CROTON_BIND(select);
  CROTON_BIND(trapezoid);
}

void bind_elementwise(const Binder& bind) {
  CROTON_BIND(add);
  CROTON_BIND(subtract);
  CROTON_BIND(multiply);
  CROTON_BIND(divide);
  CROTON_BIND(remainder);
  CROTON_BIND(negative);
  CROTON_BIND(positive);
  CROTON_BIND(square);
  CROTON_BIND(reciprocal);
  CROTON_BIND(nextafter);
  CROTON_BIND(heaviside);
  CROTON_BIND(rsqrt);
  CROTON_BIND(sinc);
  CROTON_BIND(deg2rad);
  CROTON_BIND(rad2deg);
  CROTON_BIND(round);
  CROTON_BIND(equal);
  CROTON_BIND(not_equal);
  CROTON_BIND(less);
  CROTON_BIND(less_equal);
  CROTON_BIND(greater);
  CROTON_BIND(greater_equal);
  CROTON_BIND(fmax);
  CROTON_BIND(fmin);
  CROTON_BIND(clip);
  CROTON_BIND(isclose);
  CROTON_BIND(isnan);
  CROTON_BIND(isinf);
  CROTON_BIND(isposinf);
  CROTON_BIND(isneginf);
  CROTON_BIND(isfinite);
  CROTON_BIND(signbit);
  CROTON_BIND(nan_to_num);
  CROTON_BIND(logical_and);
  CROTON_BIND(logical_or);
  CROTON_BIND(logical_xor);
  CROTON_BIND(logical_not);
  CROTON_BIND(bitwise_and);
  CROTON_BIND(bitwise_or);
  CROTON_BIND(bitwise_xor);
  CROTON_BIND(bitwise_invert);
  CROTON_BIND(bitwise_left_shift);
  CROTON_BIND(bitwise_right_shift);
  CROTON_BIND(real);
  CROTON_BIND(imag);
  CROTON_BIND(conj);
  CROTON_BIND(where);
}

void bind_special(const Binder& bind) {
  CROTON_BIND(expit);
  CROTON_BIND(log_sigmoid);
  CROTON_BIND(softplus);
  CROTON_BIND(gelu);
  CROTON_BIND(relu);
  CROTON_BIND(leaky_relu);
  CROTON_BIND(elu);
  CROTON_BIND(silu);
  CROTON_BIND(softmax);
  CROTON_BIND(log_softmax);
  CROTON_BIND(cross_entropy);
}

void bind_creation(const Binder& bind) {
  CROTON_BIND(zeros);
  CROTON_BIND(ones);
  CROTON_BIND(empty);
  CROTON_BIND(full);
  CROTON_BIND(zeros_like);
  CROTON_BIND(ones_like);
  CROTON_BIND(empty_like);
  CROTON_BIND(full_like);
  CROTON_BIND(linspace);
  CROTON_BIND(eye);
  CROTON_BIND(identity);
  CROTON_BIND(tri);
  CROTON_BIND(tril);
  CROTON_BIND(triu);
  CROTON_BIND(diag);
  CROTON_BIND(meshgrid);
  CROTON_BIND(one_hot);
  bind(
      "arange", +[](const SizeOrReal& start, const SizeOrReal& stop, const SizeOrReal& step,
                    std::optional<DType> dtype) { return arange(start, stop, step, dtype); });
}

void bind_manipulation(const Binder& bind) {
  CROTON_BIND(reshape);
  CROTON_BIND(ravel);
  CROTON_BIND(expand_dims);
  CROTON_BIND(squeeze);
  CROTON_BIND(atleast_1d);
  CROTON_BIND(atleast_2d);
  CROTON_BIND(atleast_3d);
  CROTON_BIND(permute_dims);
  CROTON_BIND(matrix_transpose);
  CROTON_BIND(moveaxis);
  CROTON_BIND(swapaxes);
  CROTON_BIND(broadcast_to);
  CROTON_BIND(broadcast_arrays);
  CROTON_BIND(broadcast_shapes);
  CROTON_BIND(concat);
  CROTON_BIND(stack);
  CROTON_BIND(hstack);
  CROTON_BIND(vstack);
  CROTON_BIND(column_stack);
  CROTON_BIND(unstack);
  CROTON_BIND(flip);
  CROTON_BIND(roll);
  CROTON_BIND(tile);
  CROTON_BIND(repeat);
  CROTON_BIND(pad);
  CROTON_BIND(diagonal);
  CROTON_BIND(diff);
  CROTON_BIND(sliding_window_view);
  bind(
      "split", +[](const Operand& x, Argument cuts, FirstAxis options) {
        if (PySequence_Check(cuts.value.ptr()) == 0) return split(x, cuts.as<int>(), options);
        return split(x, cuts.as<std::vector<Size>>(), options);
      });
}

void bind_reductions(const Binder& bind) {
  CROTON_BIND(sum);
  CROTON_BIND(prod);
  CROTON_BIND(nansum);
  CROTON_BIND(trace);
  CROTON_BIND(max);
  CROTON_BIND(min);
  CROTON_BIND(argmax);
  CROTON_BIND(argmin);
  CROTON_BIND(all);
  CROTON_BIND(any);
  CROTON_BIND(count_nonzero);
  CROTON_BIND(mean);
  CROTON_BIND(nanmean);
  CROTON_BIND(average);
  CROTON_BIND(var);
  CROTON_BIND(std);
  CROTON_BIND(logsumexp);
  CROTON_BIND(cumulative_sum);
  CROTON_BIND(cumulative_prod);
  CROTON_BIND(cumsum);
  CROTON_BIND(cumprod);
  CROTON_BIND(cummax);
  CROTON_BIND(cummin);
  CROTON_BIND(sort);
  CROTON_BIND(argsort);
  CROTON_BIND(top_k);
  CROTON_BIND(searchsorted);
  CROTON_BIND(unique_all);
  CROTON_BIND(unique_counts);
  CROTON_BIND(unique_inverse);
  CROTON_BIND(unique_values);
  CROTON_BIND(median);
  CROTON_BIND(quantile);
}

void bind_products(const Binder& bind) {
  CROTON_BIND(matmul);
  CROTON_BIND(dot);
  CROTON_BIND(inner);
  CROTON_BIND(vecdot);
  CROTON_BIND(outer);
  CROTON_BIND(kron);
  CROTON_BIND(cross);
  bind(
      "tensordot", +[](const Operand& a, const Operand& b, Argument axes) {
        if (PySequence_Check(axes.value.ptr()) == 0) return tensordot(a, b, axes.as<int>());
        const auto [a_axes, b_axes] = axes.as<std::pair<std::vector<int>, std::vector<int>>>();
        return tensordot(a, b, a_axes, b_axes);
      });
  bind(
      "einsum", +[](const std::string& subscripts, const Tensors& operands) {
        return einsum(subscripts, operands);
      });
}

void bind_linalg(const Binder& bind) {
  CROTON_BIND(linalg::cholesky);
  CROTON_BIND(linalg::cho_solve);
  CROTON_BIND(linalg::solve_triangular);
  CROTON_BIND(linalg::solve);
  CROTON_BIND(linalg::inv);
  CROTON_BIND(linalg::matrix_power);
  CROTON_BIND(linalg::det);
  CROTON_BIND(linalg::slogdet);
  CROTON_BIND(linalg::qr);
  CROTON_BIND(linalg::eigh);
  CROTON_BIND(linalg::eigvalsh);
  CROTON_BIND(linalg::svd);
  CROTON_BIND(linalg::svdvals);
  CROTON_BIND(linalg::matrix_rank);
  CROTON_BIND(linalg::pinv);
  CROTON_BIND(linalg::lstsq);
  CROTON_BIND(linalg::vector_norm);
  CROTON_BIND(linalg::matrix_norm);
  CROTON_BIND(linalg::norm);
  CROTON_BIND(linalg::diagonal);
  CROTON_BIND(linalg::trace);
}

void bind_signals(const Binder& bind) {
  CROTON_BIND(conv);
  CROTON_BIND(conv_transpose);
  CROTON_BIND(deform_conv);
  CROTON_BIND(max_pool);
  CROTON_BIND(avg_pool);
  CROTON_BIND(global_max_pool);
  CROTON_BIND(global_avg_pool);
  CROTON_BIND(interpolate);
  CROTON_BIND(interp);
  CROTON_BIND(roi_align);
  CROTON_BIND(stft);
  CROTON_BIND(istft);
}

void bind_types(const Binder& bind) {
  CROTON_BIND(astype);
  CROTON_BIND(result_type);
  bind("isdtype", +[](DType dtype, const std::string& kind) { return isdtype(dtype, kind); });
  bind(
      "finfo", +[](DType dtype) {
        const FloatInfo info = finfo(dtype);
        return write_tuple(info.dtype, info.bits, info.eps, info.max, info.min,
                           info.smallest_normal);
      });
  bind(
      "iinfo", +[](DType dtype) {
        const IntegerInfo info = iinfo(dtype);
        return write_tuple(info.dtype, info.bits, info.max, info.min);
      });
}

/// Every row of the scalar tables that no function above has the name of.
void bind_rows(const Binder& bind) {
  const nb::dict arities;
  for (const auto table : {ir::basic_ops(), ir::elementary_ops(), ir::special_ops()}) {
    for (const ir::ScalarOp& op : table) {
      const char* name = ir::intern(op.name);
      if (nb::hasattr(bind.module(), name)) continue;
      arities[name] = op.arity;
      nb::module_(bind.module()).def(name, [name, arity = op.arity](const nb::args& given) {
        const nb::kwargs none;
        const Arguments arguments(name, given, none);
        Tensors operands;
        for (int i = 0; i < arity; ++i) operands.push_back(arguments.get<Operand>(i));
        return write(ir::elementwise(name, operands));
      });
    }
  }
  bind.module().attr("rows") = arities;
}

}  // namespace

void bind_library(const Binder& bind) {
  bind_elementwise(bind);
  bind_numerical(bind);
  bind_special(bind);
  bind_creation(bind);
  bind_manipulation(bind);
  bind_reductions(bind);
  bind_products(bind);
  bind_linalg(bind);
  bind_signals(bind);
  bind_types(bind);
  bind_rows(bind);
}

}  // namespace croton::python
