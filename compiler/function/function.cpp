#include "croton/function.hpp"

#include <fmt/ranges.h>

#include "function/callable.hpp"
#include "function/gpu_executable.hpp"
#include "values/placement.hpp"

namespace croton {
namespace {

class NewArrays : public compiler::ResultSink {
 public:
  explicit NewArrays(std::size_t count) : arrays(count) {}

  void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) override {
    arrays[index] = Array::empty(dtype, {shape.begin(), shape.end()});
    return arrays[index].data();
  }
  Array allocate_for(int device, std::size_t index, DType dtype,
                     std::span<const std::int64_t> shape) override {
    return arrays[index] = runtime::empty_on(device, dtype, shape);
  }
  bool takes_any_shape() const override { return true; }

  std::vector<Array> arrays;
};

bool overlap(const Array& a, const Array& b) {
  const auto begin = [](const Array& array) {
    return reinterpret_cast<std::uintptr_t>(array.data());
  };
  return a.view().device == b.view().device && begin(a) < begin(b) + b.nbytes() &&
         begin(b) < begin(a) + a.nbytes();
}

/// The caller's arrays, or new ones in place of those that are elsewhere or overlap an argument.
class GivenArrays : public NewArrays {
 public:
  GivenArrays(const std::vector<Array>& arguments, const std::vector<Array>& out)
      : NewArrays(out.size()), arguments_(arguments), out_(out) {}

  bool takes_any_shape() const override { return false; }
  void* allocate(std::size_t index, DType dtype, std::span<const std::int64_t> shape) override {
    return allocate_for(kHostMemory, index, dtype, shape).data();
  }
  Array allocate_for(int device, std::size_t index, DType dtype,
                     std::span<const std::int64_t> shape) override {
    const Array& given = out_[index];
    if (given.dtype() != dtype) {
      ir::fail<DTypeError>("output {} is {}, but its array in `out` is {}", index, name_of(dtype),
                           name_of(given.dtype()));
    }
    if (!std::ranges::equal(given.shape(), shape)) {
      ir::fail<ShapeError>("output {} has shape {}, but its array in `out` has {}", index,
                           runtime::describe(shape), runtime::describe(given.shape()));
    }
    const auto overlaps = [&](const Array& other) { return overlap(given, other); };
    if (std::any_of(out_.data(), &given, overlaps)) ir::fail<Error>("two arrays in `out` overlap");
    const bool in_place =
        given.view().device == device && std::ranges::none_of(arguments_, overlaps);
    return in_place ? arrays[index] = given : NewArrays::allocate_for(device, index, dtype, shape);
  }

 private:
  const std::vector<Array>& arguments_;
  const std::vector<Array>& out_;
};

std::vector<ArrayView> views_of(const std::vector<Array>& arrays) {
  std::vector<ArrayView> views;
  views.reserve(arrays.size());
  for (const Array& array : arrays) {
    if (array.data() == nullptr && array.shape().empty())
      ir::fail<Error>("an argument is an Array that was never assigned");
    views.push_back(array.view());
  }
  return views;
}

/// The names that a call's results keep. They do not keep the function alive.
std::shared_ptr<const std::vector<std::string>> names_of(const Function& function) {
  if (function.output_names().empty()) return nullptr;
  return std::make_shared<const std::vector<std::string>>(function.output_names());
}

}  // namespace

std::size_t detail::position_of_output(const std::vector<std::string>* names,
                                       const std::string& name) {
  if (names == nullptr) ir::fail<Error>("no output is named '{}': the outputs have no names", name);
  const auto found = std::ranges::find(*names, name);
  if (found == names->end())
    ir::fail<Error>("no output is named '{}': the names are '{}'", name, fmt::join(*names, "', '"));
  return found - names->begin();
}

Function function(const Tensors& inputs, const Tensors& outputs, const FunctionOptions& options,
                  Site site) {
  const ir::PublicCall call("function", site);
  compiler::require_valid(options);
  return compiler::Access::make(ir::define(inputs, outputs, options.updates, options.givens),
                                options);
}

Function function(const Tensors& inputs, std::initializer_list<Tensor> outputs,
                  const FunctionOptions& options, Site site) {
  return function(inputs, Tensors(outputs), options, site);
}

Function function(const Tensors& inputs, const NamedOutputs& outputs,
                  const FunctionOptions& options, Site site) {
  const ir::PublicCall call("function", site);
  std::vector<std::string> names;
  Tensors values;
  for (const auto& [name, value] : outputs) {
    names.push_back(name);
    values.push_back(value);
  }
  return compiler::packed_function(inputs, values, ir::Packing::dict, std::move(names), options);
}

Function compiler::packed_function(const Tensors& inputs, const Tensors& outputs,
                                   ir::Packing packing, std::vector<std::string> names,
                                   const FunctionOptions& options) {
  require_valid(options);
  ir::Definition definition = ir::define(inputs, outputs, options.updates, options.givens);
  definition.packing = packing;
  if (!names.empty()) ir::name_outputs(definition, std::move(names), packing);
  return Access::make(std::move(definition), options);
}

Results<Array> Function::operator()(const std::vector<Array>& arguments) const {
  NewArrays results(outputs().size());
  callable_->call(views_of(arguments), results);
  return {std::move(results.arrays), names_of(*this)};
}

Results<Array> Function::operator()(std::initializer_list<Array> arguments) const {
  return (*this)(std::vector<Array>(arguments));
}

void Function::operator()(const std::vector<Array>& arguments,
                          const std::vector<Array>& out) const {
  if (out.size() != outputs().size()) {
    ir::fail<Error>("the function has {} outputs, but `out` has {} arrays", outputs().size(),
                    out.size());
  }
  GivenArrays results(arguments, out);
  callable_->call(views_of(arguments), results);
  for (std::size_t i = 0; i < out.size(); ++i) {
    const ArrayView result = results.arrays[i].view();
    runtime::copy_into(out[i].view(), result.data, result.device);
  }
}

Results<Tensor> Function::operator()(const Tensors& arguments, Site site) const {
  const ir::PublicCall call("function", site);
  return {ir::apply_definition(callable_->definition, arguments, callable_->symbolic_calls++),
          names_of(*this)};
}

const Tensors& Function::inputs() const { return callable_->definition.inputs; }

const Tensors& Function::outputs() const { return callable_->definition.outputs; }

const std::vector<std::string>& Function::output_names() const {
  return callable_->definition.output_names;
}

const TensorPairs& Function::updates() const { return callable_->definition.updates; }

std::vector<Shared> Function::shared() const {
  const Tensors values = ir::joined(callable_->program.shared, callable_->program.resizable);
  return {values.begin(), values.end()};
}

void Function::compile() const {
  if (callable_->options.mode != Mode::interpret) callable_->compile();
}

void Function::compile(const std::string& arch) const { callable_->compile(arch); }

std::string Function::device() const { return runtime::device_name(callable_->device); }

std::string Function::source() const {
  if (callable_->device == kHostMemory) return compiler::readable_source(callable_->program);
  return compiler::readable_gpu_source(callable_->program, callable_->options);
}

bool Report::cache_hit() const { return callable_->reported()->cache_hit(); }

std::int64_t Report::kernels() const { return callable_->reported()->kernels(); }

GpuCounts Report::gpu_counts() const { return callable_->gpu_counts(); }

std::int64_t Report::workspace_bytes(const std::map<std::string, std::int64_t>& sizes) const {
  const ir::PublicCall call("workspace_bytes", {});
  const std::vector<std::string> names = ir::size_names(callable_->program);
  for (const auto& [name, value] : sizes) {
    if (!ir::contains(names, name))
      ir::fail<ShapeError>("the function has no size named '{}'", name);
    if (value < 0) ir::fail<ShapeError>("the size '{}' cannot be {}", name, value);
  }
  runtime::Extents values;
  for (const std::string& name : names) {
    if (!sizes.contains(name)) ir::fail<ShapeError>("needs a value for the size '{}'", name);
    values.push_back(sizes.at(name));
  }
  values = callable_->binder().with_rooms(values);
  return callable_->for_sizes(values).reported()->workspace_bytes(values, 1);
}

}  // namespace croton
