// The options of the command. CLI11 is slow to compile, so it is used here alone.

#include "command.hpp"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cstdio>

#include "actions.hpp"
#include "cache/settings.hpp"
#include "cli/train/train.hpp"
#include "croton/cache.hpp"
#include "croton/drawing.hpp"

namespace croton::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

const std::map<std::string, Mode> kModes = {
    {"compile", Mode::compile}, {"interpret", Mode::interpret}, {"check", Mode::check}};

class Command {
 public:
  Command() {
    app_.set_version_flag("--version", "croton " CROTON_VERSION);
    app_.require_subcommand(0, 1);
    add_run();
    add_emit();
    add_inspect();
    add_profile();
    add_convert();
    add_train();
    add_cache();
    app_.add_subcommand("doctor", "Show what Croton finds here, and how to get what is missing")
        ->callback([this] { status_ = doctor() ? 0 : kFailure; });
  }

  int execute(std::vector<std::string> words) {
    try {
      std::ranges::reverse(words);  // CLI11 takes them from the back.
      app_.parse(words);
    } catch (const CLI::ParseError& outcome) {
      return app_.exit(outcome) == 0 ? 0 : kWrongCall;
    }
    if (!app_.get_subcommands().empty()) return status_;
    fmt::print(stderr, "{}", app_.help());
    return kWrongCall;
  }

 private:
  Function model() const { return open_model(model_, kModes.at(mode_), device_); }

  CLI::App* with_model(const char* name, const char* description) {
    CLI::App* command = app_.add_subcommand(name, description);
    command->add_option("model", model_.path, "A .croton, .onnx or .tflite file")
        ->required()
        ->type_name("FILE");
    command->add_option("--shape", model_.shapes, "For ONNX and TFLite: sets an input's shape")
        ->type_name("NAME=SIZE,...")
        ->allow_extra_args(false);
    command->add_option("--constant", model_.constants, "For ONNX: fixes an input to a .npy file")
        ->type_name("NAME=FILE")
        ->allow_extra_args(false);
    command->add_option("--shared", model_.shared, "For ONNX: takes an initialiser for a weight")
        ->type_name("NAME")
        ->allow_extra_args(false);
    return command;
  }

  static CLI::Option* add_files(CLI::App* command, const char* name, FileOptions& files,
                                const char* description) {
    return command->add_option(name, files, description)
        ->type_name("[NAME=]FILE")
        ->allow_extra_args(false);
  }

  CLI::Option* add_inputs(CLI::App* command) {
    return add_files(command, "-i,--input", inputs_,
                     "A .npy file for one input, or a .npz file of inputs by name");
  }

  void add_device(CLI::App* command) {
    command->add_option("--device", device_, "cpu, cuda or cuda:N")->capture_default_str();
  }

  void add_run() {
    CLI::App* command = with_model("run", "Call a function on arrays in NumPy's files");
    add_inputs(command);
    add_files(command, "-o,--output", outputs_,
              "A .npy file for one of out0, out1, ..., or a .npz file for all; else a summary");
    command->add_option("--mode", mode_, "How to run it")
        ->check(CLI::IsMember(kModes))
        ->capture_default_str();
    add_device(command);
    command->callback([this] { run(model(), inputs_, outputs_); });
  }

  void add_emit() {
    CLI::App* command = with_model("emit", "Write a function as plain C, or as CUDA");
    command->add_option("-n,--name", emit_.name, "Names the files and the entry point")
        ->capture_default_str();
    command->add_option("-o,--output", folder_, "The folder to write to")->capture_default_str();
    command->add_option("--target", emit_.target, "c or cuda")->capture_default_str();
    command->add_flag("--separate-weights", emit_.separate_weights,
                      "Put large constants in NAME.weights");
    command->add_flag("--parallel", emit_.parallel,
                      "Add an entry point that takes a parallel-for callback");
    command->add_flag("--casadi", emit_.casadi, "Add CasADi's calling convention");
    command->add_flag("--small,!--no-small", emit_.small,
                      "Spare RAM rather than time; the default if it could fit a microcontroller");
    CLI::Option* self_test = command->add_flag("--self-test", self_test_,
                                               "Add a main that checks the results for --input");
    add_inputs(command)->needs(self_test);
    command->callback([this] {
      const Function function = model();
      if (self_test_) emit_.self_test = read_arguments(function, inputs_);
      const auto [flash, ram] = function.emit(folder_, emit_);
      if (ram && emit_.target == "c")
        fmt::print("{} bytes of data in flash, {} bytes of RAM\n", flash, *ram);
    });
  }

  void add_inspect() {
    CLI::App* command =
        with_model("inspect", "Show a function's interface, rewrites, kernels and buffers");
    CLI::Option* drawing =
        command->add_option("--draw", target_, "Also draw it, to a .svg, .dot or .txt file")
            ->type_name("FILE");
    command->add_flag("--optimized", draw_.optimized, "Draw the kernels that the passes made")
        ->needs(drawing);
    add_device(command);
    command->callback([this, drawing] {
      const Function function = model();
      if (drawing->count() > 0) draw(function, draw_).save(target_, {});
      inspect(function);
    });
  }

  void add_profile() {
    CLI::App* command = with_model("profile", "Time each kernel of one call");
    add_inputs(command);
    command->add_option("--trace", target_, "Also write a trace that Perfetto opens")
        ->type_name("FILE");
    add_device(command);
    command->callback([this] { profile(model(), inputs_, target_); });
  }

  void add_convert() {
    CLI::App* command = with_model("convert", "Write a model as a .croton, .onnx or .tflite file");
    command->add_option("output,-o,--output", target_, "The file to write")
        ->required()
        ->type_name("FILE");
    command->callback([this] { convert(model_, target_); });
  }

  void add_train() {
    CLI::App* command = with_model("train", "Fit a model's weights to data files");
    const auto add = [&](const char* name, auto& value, const char* description) {
      return command->add_option(name, value, description)->allow_extra_args(false);
    };
    const auto one_of = [](const std::vector<std::string>& names) { return CLI::IsMember(names); };
    add_files(command, "-i,--input", train_.training.inputs, "Examples, as .npy, .npz, IDX or CSV")
        ->required();
    add("-t,--target", train_.training.target, "What the first output should be")
        ->type_name("FILE");
    add("--target-name", train_.target_name, "The target's array or column among the inputs' files")
        ->capture_default_str();
    CLI::Option* held_out = add_files(command, "--validation-input", train_.validation.inputs,
                                      "Examples to score after each epoch");
    add("--validation-target", train_.validation.target, "Their targets")
        ->type_name("FILE")
        ->needs(held_out);
    add("--validation-split", train_.validation_split,
        "Or score this fraction of the rows, from the end")
        ->check(CLI::Range(0.0, 1.0))
        ->excludes(held_out);
    add("--csv", train_.csv, "An option for reading CSV, as in decimal=,")->type_name("KEY=VALUE");
    command->add_flag("--mmap", train_.mmap, "Map .npy and IDX files, which must then not change");
    add("--scale", train_.scale, "Multiplies the float inputs, as for pixels");

    add("--loss", train_.loss, "By default, what suits the target")
        ->check(one_of(
            {"cross_entropy", "nll", "binary_cross_entropy", "mse", "l1", "huber", "output"}));
    add("--solver", train_.solver, "By default adam, or none for a saved training step")
        ->check(
            one_of({"sgd", "adagrad", "rmsprop", "adam", "adamw", "adabelief", "lamb", "none"}));
    add("--learning-rate", train_.learning_rate, "By default, the solver's own");
    add("--momentum", train_.momentum, "For sgd and rmsprop");
    add("--weight-decay", train_.weight_decay, "By default, the solver's own");
    add("--clip-norm", train_.clip_norm, "The longest that all gradients together may be");
    add("--schedule", train_.schedule, "How the learning rate falls")
        ->check(one_of({"constant", "cosine"}))
        ->capture_default_str();
    const CLI::Range from_zero(0, INT32_MAX, "COUNT");
    const CLI::Range from_one(1, INT32_MAX, "POSITIVE");
    add("--warmup", train_.warmup, "Steps in which the learning rate rises")->check(from_zero);
    add("--only", train_.only, "Train only the weights with such names")->type_name("PATTERN");
    add("--freeze", train_.freeze, "Leave the weights with such names alone")->type_name("PATTERN");

    add("--epochs", train_.epochs, "In all, counting those before --resume")
        ->check(from_one)
        ->capture_default_str();
    add("--batch-size", train_.batch_size, "Per rank; by default 32, or what the model fixes")
        ->check(from_one);
    add("--seed", train_.seed, "For the order of the examples");
    add("--device", train_.device, "cpu, cuda or cuda:N")->capture_default_str();
    const CLI::Option* limit =
        add("--memory-limit", limit_, "For a step's workspace, as in 500M")->type_name("SIZE");

    add("-o,--output", train_.folder, "For the model, the checkpoint and TensorBoard's log")
        ->required()
        ->type_name("FOLDER");
    command->add_flag("--resume", train_.resume,
                      "Go on from the folder's checkpoint, if it has one");
    add("--checkpoint-every", train_.checkpoint_every,
        "Steps between checkpoints, besides one per epoch")
        ->check(from_zero);
    command->callback([this, limit] {
      if (train_.folder.empty()) throw WrongCall("--output names no folder");
      train_.memory_limit = compiler::parse_size(limit_);
      if (limit->count() > 0 && !train_.memory_limit)
        throw WrongCall("--memory-limit must be a whole number of bytes, or end in K, M or G");
      train(model(), train_);
    });
  }

  void add_cache() {
    CLI::App* command = app_.add_subcommand("cache", "Look after the cache of compiled functions");
    command->require_subcommand(1);
    command->add_subcommand("info", "Show its folder, size and limit")->callback([] {
      const cache::Info info = cache::info();
      fmt::print("directory: {}\nentries: {}\nbytes: {}\nlimit: {}\n", info.directory, info.entries,
                 info.bytes, info.limit);
    });
    CLI::App* prune = command->add_subcommand("prune", "Remove the least recently used entries");
    const CLI::Option* limit = prune->add_option(
        "--limit", limit_, "The size to keep, as in 500M; else the cache's limit");
    prune->callback([this, limit] {
      const std::optional<std::int64_t> bytes = compiler::parse_size(limit_);
      if (limit->count() > 0 && !bytes)
        throw WrongCall("--limit must be a whole number of bytes, or end in K, M or G");
      fmt::print("entries removed: {}\n", cache::prune(bytes));
    });
    command->add_subcommand("clear", "Remove every entry")->callback([] {
      fmt::print("entries removed: {}\n", cache::clear());
    });
  }

  CLI::App app_{"Runs, inspects, trains and emits saved functions, and ONNX and TFLite models.",
                "croton"};
  ModelOptions model_;
  std::string target_;
  std::string device_ = "cpu";
  std::string mode_ = "compile";
  FileOptions inputs_;
  FileOptions outputs_;
  DrawOptions draw_;
  EmitOptions emit_;
  bool self_test_ = false;
  std::string folder_ = ".";
  std::string limit_;
  TrainOptions train_;
  int status_ = 0;
};

int complain(const char* message, int status) {
  std::fprintf(stderr, "croton: %s\n", message);
  return status;
}

}  // namespace

int run_command(std::vector<std::string> words) {
  try {
    const int status = Command().execute(std::move(words));
    const bool written = std::fflush(stdout) == 0 && std::ferror(stdout) == 0;
    return written ? status : complain("cannot write to standard output", kFailure);
  } catch (const WrongCall& error) {
    return complain(error.what(), kWrongCall);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kFailure);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailure);
  }
}

}  // namespace croton::cli
