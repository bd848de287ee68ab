#pragma once

#include <initializer_list>
#include <iosfwd>
#include <map>
#include <string>

#include "croton/gpu_counts.hpp"
#include "croton/profile.hpp"
#include "croton/tensor.hpp"

namespace croton {

enum class Mode : std::uint8_t {
  compile,
  /// Slow, but needs no compiler.
  interpret,
  /// Runs both ways, and throws if they differ.
  check,
};

struct FunctionOptions {
  /// New values for shared tensors. They take effect together, after a call that succeeds.
  TensorPairs updates;
  /// Replacements made in the outputs and updates.
  TensorPairs givens;
  /// "cpu", "cuda" or "cuda:N".
  std::string device = "cpu";
  Mode mode = Mode::compile;
  /// How cuDNN's algorithms are chosen: "heuristic", "timed", or the alias of one.
  std::string conv_algorithm = "heuristic";
  /// On a GPU, gives the same bits on every call, at some cost in speed.
  bool deterministic = false;
  /// Lets cuBLAS and cuDNN round the factors of float32 products to 10 bits.
  bool tf32 = false;
  /// The most scratch memory, in bytes, that a cuDNN algorithm may use.
  std::optional<std::int64_t> workspace_limit;
  /// The most temporary memory, in bytes, that a call may use.
  std::optional<std::int64_t> memory_limit;
};

struct EmitOptions {
  /// Names the files and the entry point. Must be a C identifier.
  std::string name = "model";
  /// "c", or "cuda" for a .cu whose entry point takes device pointers.
  std::string target = "c";
  /// One array per input. Adds a `main`, under -D<NAME>_SELF_TEST, that checks their results.
  std::optional<std::vector<Array>> self_test;
  /// Writes large constants to <name>.weights instead of into the source.
  bool separate_weights = false;
  /// Adds <name>_parallel, which takes a parallel-for callback.
  bool parallel = false;
  /// Adds entry points with CasADi's calling convention, named <name>_casadi.
  bool casadi = false;
  /// Spares RAM rather than time, as a microcontroller needs. By default it does so for a function
  /// that could fit one: with fixed sizes, no float64 and little data.
  std::optional<bool> small;
  /// Lets the caller choose the room for sizes that depend on data, even where they have a bound.
  bool rooms = false;
};

/// What emitted code needs, in bytes. Its instructions and its stack depend on the C compiler.
struct Footprint {
  /// Weights and tables, which are constant.
  std::int64_t flash = 0;
  /// The workspace and the state. Nothing if they depend on run-time sizes.
  std::optional<std::int64_t> ram;
};

namespace compiler {
class Callable;
struct Access;
}  // namespace compiler

/// What compiling a function produced. Asking compiles it.
class Report {
 public:
  bool cache_hit() const;
  std::int64_t kernels() const;
  /// The temporary memory of one call on one thread, for these run-time sizes.
  std::int64_t workspace_bytes(const std::map<std::string, std::int64_t>& sizes = {}) const;
  /// All 0 on a CPU, and before the first call.
  GpuCounts gpu_counts() const;

 private:
  friend class Function;
  explicit Report(std::shared_ptr<compiler::Callable> callable) : callable_(std::move(callable)) {}

  std::shared_ptr<compiler::Callable> callable_;
};

using NamedOutputs = std::vector<std::pair<std::string, Tensor>>;

namespace detail {
std::size_t position_of_output(const std::vector<std::string>* names, const std::string& name);
}  // namespace detail

/// What a call gives: arrays or tensors by position and, if the outputs have names, by name.
template <class Value>
class Results : public std::vector<Value> {
 public:
  Value& operator[](std::size_t position) { return this->at(position); }
  const Value& operator[](std::size_t position) const { return this->at(position); }
  /// Throws if no output has that name.
  const Value& operator[](const std::string& name) const {
    return this->at(detail::position_of_output(names_.get(), name));
  }

 private:
  friend class Function;
  Results(std::vector<Value> values, std::shared_ptr<const std::vector<std::string>> names)
      : std::vector<Value>(std::move(values)), names_(std::move(names)) {}

  std::shared_ptr<const std::vector<std::string>> names_;
};

/// A graph that can be called, from any number of threads. Copies share one compilation.
class Function {
 public:
  Results<Array> operator()(const std::vector<Array>& arguments) const;
  Results<Array> operator()(std::initializer_list<Array> arguments) const;
  /// Writes the results into `out`, in the order of the outputs.
  void operator()(const std::vector<Array>& arguments, const std::vector<Array>& out) const;
  /// The outputs as tensors, built on other arguments. Size names are bound afresh.
  Results<Tensor> operator()(const Tensors& arguments, Site site = Site::here()) const;

  const Tensors& inputs() const;
  const Tensors& outputs() const;
  /// One per output, or none if the outputs have no names.
  const std::vector<std::string>& output_names() const;
  const TensorPairs& updates() const;
  /// Every shared value that the function reads or updates.
  std::vector<Shared> shared() const;

  /// "cpu" or "cuda:N".
  std::string device() const;

  /// Compiles now, rather than in the first call.
  void compile() const;
  /// Fills the cache for a GPU of an architecture such as "sm_90", which need not be here.
  void compile(const std::string& arch) const;
  /// The C that is compiled, after the CUDA kernels if the device is a GPU.
  std::string source() const;
  /// The rewrites that fired, the kernels with the user's lines, the buffers and the workspace.
  std::string explain() const;
  Report report() const { return Report(callable_); }
  /// Times each kernel, in the fastest of a few calls. Shared values stay as they are.
  Profile profile(const std::vector<Array>& arguments, Site site = Site::here()) const;

  /// Writes <name>.c and <name>.h, which need only the C maths library, or <name>.cu for nvcc.
  Footprint emit(const std::string& folder, const EmitOptions& options = {}) const;

  /// Writes the graph and the present shared values. A failure leaves an existing file as it was.
  void save(const std::string& path, Site site = Site::here()) const;
  void save(std::ostream& stream, Site site = Site::here()) const;

 private:
  friend struct compiler::Access;
  explicit Function(std::shared_ptr<compiler::Callable> callable)
      : callable_(std::move(callable)) {}

  std::shared_ptr<compiler::Callable> callable_;
};

Function function(const Tensors& inputs, const Tensors& outputs,
                  const FunctionOptions& options = {}, Site site = Site::here());
Function function(const Tensors& inputs, std::initializer_list<Tensor> outputs,
                  const FunctionOptions& options = {}, Site site = Site::here());
/// As in `function({x}, {{"loss", loss}, {"slope", slope}})`. The names reach the results of calls,
/// saved files, ONNX and emitted code.
Function function(const Tensors& inputs, const NamedOutputs& outputs,
                  const FunctionOptions& options = {}, Site site = Site::here());

/// A saved function, with shared values of its own. Throws FormatError for a file that is damaged,
/// truncated, newer or not Croton's. The options can have no `updates` or `givens`.
Function load(const std::string& path, const FunctionOptions& options = {},
              Site site = Site::here());
/// Leaves the stream just after the function.
Function load(std::istream& stream, const FunctionOptions& options = {}, Site site = Site::here());

}  // namespace croton
