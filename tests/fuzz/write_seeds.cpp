// Adds what Croton's own writers make to the seeds in a folder. Its ONNX models give saved files.

#include <filesystem>
#include <set>
#include <sstream>

#include "cache/entry.hpp"
#include "croton/croton.hpp"
#include "croton/onnx.hpp"
#include "data/npy.hpp"
#include "data/npz.hpp"
#include "saved/format.hpp"
#include "target.hpp"
#include "training.hpp"

namespace croton::fuzz {
namespace {

void write_contents(const Function& function, const std::string& name) {
  std::ostringstream file;
  function.save(file);
  runtime::write_atomically("saved/" + name, file.view().substr(saved::kHeaderBytes));
}

/// With the kinds of node that no import makes.
void write_functions() {
  const Tensor a = tensor("a", {"n", "n"});
  const Tensor image = tensor("image", {1, 2, 4, 4});
  const Tensor kernel = shared(Array::zeros(float64, {2, 2, 2, 2}));
  const std::map<std::string, Tensor> costs{
      {"solve", linalg::solve(a, a)},
      {"cholesky", linalg::cholesky(a)},
      {"determinants", grad(linalg::det(a) + linalg::slogdet(a).logabsdet, a)},
      {"qr", linalg::qr(a).R},
      {"eigh", linalg::eigvalsh(a)},
      {"svd", linalg::svdvals(a)},
      {"pinv", linalg::pinv(a)},
      {"norm", linalg::norm(a)},
      {"cumprod", cumprod(a)},
      {"checkpoint", checkpoint([](const Tensors& in) { return Tensors{sin(in[0])}; })({a})[0]}};
  for (const auto& [name, cost] : costs)
    write_contents(function({a}, {cost, grad(sum(cost), a)}), name);
  const Tensors slopes = grad(sum(max_pool(conv(image, kernel), 2)), {image, kernel});
  write_contents(function({image}, {slopes[0]}, {.updates = {{kernel, slopes[1]}}}), "training");
  function({a}, {-a}).save("saved/with_header");
}

void convert_models() {
  const std::set<std::filesystem::path> models{std::filesystem::directory_iterator("onnx"), {}};
  for (const std::filesystem::path& path : models) {
    if (path.extension() == ".unconverted") continue;
    const Function function = onnx::load(path);
    write_contents(function, path.stem());
    // Not all that is imported can be exported.
    succeeds<Error>([&] { onnx::save(function, path.string() + ".exported"); });
  }
}

void write_arrays() {
  const Array matrix = Array::from(std::vector{1.0, 0.0, 3.0, 4.0}, {2, 2});
  for (const DType dtype : {bool_, int16, float16, float64}) {
    const std::string name(name_of(dtype));
    const Array array = matrix.astype(dtype);
    runtime::write_atomically("npy/" + name, data::encode_npy(array));
    nn::save_safetensors("safetensors/" + name, {{"a", array}, {"b", matrix}}, {{"key", name}});
  }
  runtime::write_atomically("npy/archive", data::encode_npz({{"a", matrix}, {"b", matrix}}));
  nn::save_checkpoint("safetensors/checkpoint", Training().groups());
  runtime::write_atomically("text/entry",
                            "\3" + compiler::encode_entry("signature", {"cc", "ELF"}));
}

}  // namespace
}  // namespace croton::fuzz

int main(int count, char** arguments) {
  if (count != 2) return 2;
  std::filesystem::current_path(arguments[1]);
  croton::fuzz::convert_models();
  croton::fuzz::write_functions();
  croton::fuzz::write_arrays();
}
