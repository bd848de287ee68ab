#include "toolchain/system_compiler.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "croton/error.hpp"
#include "host/descriptor.hpp"
#include "host/environment.hpp"

namespace croton::compiler {
namespace {

std::optional<Toolchain> program_at(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      access(path.c_str(), X_OK) != 0) {
    return std::nullopt;
  }
  // Asking for its version would cost a cache hit milliseconds; an upgrade changes these too.
  return Toolchain{
      Toolchain::Kind::spawned, path,
      fmt::format("{}, {} bytes, modified at {}", path, status.st_size, status.st_mtime)};
}

// A private temporary folder that goes with its contents.
class Scratch {
 public:
  Scratch() {
    std::string parent = runtime::environment("TMPDIR");
    if (!parent.starts_with('/')) parent = "/tmp";
    path_ = parent + "/croton-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) {
      throw CompileError(fmt::format("cannot make a temporary folder in {}: {}. Set TMPDIR", parent,
                                     runtime::last_system_error()));
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string file(const char* name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// Runs a program with its output sent to the file `log`, and returns its wait status.
int run(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int failure =
      posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    throw CompileError(
        fmt::format("cannot run {}: {}", command[0], std::generic_category().message(failure)));
  }
  // A program that ignores SIGCHLD gets no status; there the output file alone tells.
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status;
}

}  // namespace

std::optional<Toolchain> find_system_compiler(const std::string& name) {
  if (name.find('/') != std::string::npos) return program_at(name);
  const std::string search_path = runtime::environment("PATH");
  std::istringstream folders(search_path.empty() ? "/usr/bin:/bin" : search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (folder.empty()) continue;
    if (auto program = program_at(fmt::format("{}/{}", folder, name))) return program;
  }
  return std::nullopt;
}

std::string compile_with_program(const Toolchain& compiler, const Target& target,
                                 std::string_view source) {
  const Scratch scratch;
  const std::string input = scratch.file("function.c");
  const std::string output = scratch.file("function.so");
  const std::string log = scratch.file("log");
  const runtime::Descriptor file(open(input.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!file || !file.write_all(source)) {
    throw CompileError(fmt::format("cannot write {}: {}", input, runtime::last_system_error()));
  }

  std::vector<std::string> command = target.common_options();
  command.insert(command.begin(), compiler.path);
  for (const std::string& feature : target.features) command.push_back("-m" + feature);
#if defined(__x86_64__)
  command.emplace_back("-mtune=native");
#endif
  command.insert(command.end(), {"-O2", "-fno-tree-vectorize", "-fno-tree-slp-vectorize",
                                 "-fno-math-errno", "-fno-strict-aliasing", "-w", "-pipe", "-fPIC",
                                 "-shared", "-Wl,-Bsymbolic", "-o", output, input, "-lm"});
  const int status = run(std::move(command), log);

  std::string image = runtime::contents_of(output);
  if (status == 0 && !image.empty()) return image;
  const std::string outcome = WIFSIGNALED(status)
                                  ? fmt::format("was ended by signal {}", WTERMSIG(status))
                                  : fmt::format("ended with status {}", WEXITSTATUS(status));
  throw CompileError(fmt::format("{} compiled nothing and {}:\n{}", compiler.path, outcome,
                                 runtime::contents_of(log)));
}

}  // namespace croton::compiler
