#include "host/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "croton/error.hpp"
#include "host/descriptor.hpp"
#include "host/environment.hpp"
#include "host/interrupt.hpp"

namespace croton::runtime {
namespace {

bool is_program(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

/// The program's output goes to the file `log`.
pid_t spawn(std::vector<std::string> command, const std::string& log, bool in_own_group) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (in_own_group) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int failure =
      posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure == 0) return child;
  throw Error(
      fmt::format("cannot run {}: {}", command[0], std::generic_category().message(failure)));
}

}  // namespace

std::optional<std::string> find_program(const std::string& name) {
  if (name.find('/') != std::string::npos)
    return is_program(name) ? std::optional(name) : std::nullopt;
  const std::string search_path = environment("PATH");
  std::istringstream folders(search_path.empty() ? "/usr/bin:/bin" : search_path);
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = fmt::format("{}/{}", folder, name);
    if (!folder.empty() && is_program(path)) return path;
  }
  return std::nullopt;
}

Scratch::Scratch() {
  std::string parent = environment("TMPDIR");
  if (!parent.starts_with('/')) parent = "/tmp";
  path_ = parent + "/croton-XXXXXX";
  if (mkdtemp(path_.data()) == nullptr) {
    throw Error(fmt::format("cannot make a temporary folder in {}: {}. Set TMPDIR", parent,
                            last_system_error()));
  }
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(const char* name, std::string_view contents) const {
  std::string path = file(name);
  const Descriptor opened(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (!opened || !opened.write_all(contents))
    throw Error(fmt::format("cannot write {}: {}", path, last_system_error()));
  return path;
}

std::string Scratch::run(std::vector<std::string> command, const std::string& result) const {
  const std::string program = command[0];
  const std::string log = file("log");
  // With a group of its own, the programs that it starts can be ended too.
  const pid_t child = spawn(std::move(command), log, watch_for_interrupt() != nullptr);
  // A process that ignores SIGCHLD gets no status; there the result alone tells.
  int status = 0;
  do {
    if (is_interrupted()) kill(-child, SIGTERM);
  } while (waitpid(child, &status, 0) < 0 && errno == EINTR);
  stop_if_interrupted();

  std::string contents = contents_of(result);
  if (status == 0 && !contents.empty()) return contents;
  const std::string outcome = WIFSIGNALED(status)
                                  ? fmt::format("was ended by signal {}", WTERMSIG(status))
                                  : fmt::format("ended with status {}", WEXITSTATUS(status));
  throw Error(fmt::format("{} made nothing and {}:\n{}", program, outcome, contents_of(log)));
}

}  // namespace croton::runtime
