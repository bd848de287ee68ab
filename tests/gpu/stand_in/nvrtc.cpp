// A libnvrtc whose "CUBIN" is the very same source, compiled for the host.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <span>
#include <sstream>

namespace {

const std::map<std::string_view, std::string_view> kTexts = {
#include "stand_in_texts.inc"
};

constexpr int kArchs[] = {80, 90};
constexpr int kInvalidOption = 5;
constexpr int kCompilationFailed = 6;

// Misaligned accesses and indices outside a declared array trap, and locals start as garbage.
constexpr const char* kOptions =
    "-std=c++20 -O0 -w -march=native -fPIC -fno-exceptions -fno-rtti -fno-strict-aliasing "
    "-fno-math-errno -fno-asynchronous-unwind-tables -ftrivial-auto-var-init=pattern "
    "-fsanitize=alignment,array-bounds -fsanitize-trap=all -nostdinc -nostartfiles -nostdlib++ "
    "-shared -fuse-ld=lld -Wl,-z,defs,-Bsymbolic";

struct Program {
  std::string source;
  std::string log;
  std::string cubin;
};

/// The text in the parentheses that open at `open`, and the position after them.
std::pair<std::string, std::size_t> enclosed(const std::string& source, std::size_t open) {
  std::size_t end = open + 1;
  for (int depth = 1; depth > 0; ++end)
    depth += static_cast<int>(source.at(end) == '(') - static_cast<int>(source[end] == ')');
  return {source.substr(open + 1, end - open - 2), end};
}

/// Defines a StandInKernel for the kernel whose declaration goes on from `at`.
std::string entry_for(const std::string& source, std::size_t at) {
  std::string bounds = "1024";
  std::size_t open = source.find('(', at);
  if (source.substr(at, open - at).ends_with("__launch_bounds__")) {
    std::tie(bounds, at) = enclosed(source, open);
    open = source.find('(', at);
  }
  const std::size_t start = source.find_last_of(" \n", open) + 1;
  const std::string name = source.substr(start, open - start);
  std::istringstream parameters(enclosed(source, open).first);
  std::string kinds;
  std::string arguments;
  for (std::string parameter; std::getline(parameters, parameter, ',') && parameter != "void";) {
    arguments += fmt::format("{}StandInArgument{{a[{}]}}", kinds.empty() ? "" : ", ", kinds.size());
    kinds += parameter.find('*') != std::string::npos ? 'p' : 'i';
  }
  return fmt::format(
      "extern \"C\" const StandInKernel stand_in_{0} = {{[](const long* a) {{ {0}({1}); }}, "
      "\"{2}\", {{{3}}}}};\n",
      name, arguments, kinds, bounds);
}

std::string contents_of(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

int compile(Program& program, std::string_view arch) {
  std::string folder = std::filesystem::temp_directory_path() / "croton-stand-in-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return kCompilationFailed;
  {
    std::ofstream file(folder + "/module.cpp");
    file << kTexts.at("module") << kTexts.at("prelude") << "#line 1 \"kernels.cu\"\n"
         << program.source << '\n';
    for (auto at = program.source.find("__global__"); at != std::string::npos;
         at = program.source.find("__global__", at + 1)) {
      file << entry_for(program.source, at);
    }
  }
  const std::string command = fmt::format("cd '{}' && '{}' {} module.cpp -o module.so >log 2>&1",
                                          folder, STAND_IN_COMPILER, kOptions);
  const bool built = std::system(command.c_str()) == 0;
  program.log = contents_of(folder + "/log");
  const std::string image = contents_of(folder + "/module.so");
  std::filesystem::remove_all(folder);
  if (built) program.cubin = fmt::format("STAND-IN {} {}\n{}", arch, image.size(), image);
  return built ? 0 : kCompilationFailed;
}

template <class Value>
int give(Value* to, Value value) {
  *to = value;
  return 0;
}

template <class Values, class Value>
int give_all(const Values& values, Value* to) {
  std::ranges::copy(values, to);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// Version 0 keeps these entries of the cache apart from real ones.
int nvrtcVersion(int* major, int* minor) {
  const char* pretended = std::getenv("STAND_IN_NVRTC_MINOR");
  *major = 0;
  return give(minor, pretended != nullptr ? std::stoi(pretended) : 0);
}

int nvrtcGetNumSupportedArchs(int* count) { return give<int>(count, std::size(kArchs)); }

int nvrtcGetSupportedArchs(int* archs) { return give_all(kArchs, archs); }

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  return give(program, new Program{source});
}

int nvrtcDestroyProgram(Program** program) {
  delete *program;
  return give<Program*>(program, nullptr);
}

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  constexpr std::string_view kArch = "-arch=";
  for (const std::string_view option : std::span(options, count)) {
    if (option.starts_with(kArch)) return compile(*program, option.substr(kArch.size()));
  }
  return kInvalidOption;
}

int nvrtcGetProgramLogSize(Program* program, std::size_t* size) {
  return give(size, program->log.size() + 1);
}

int nvrtcGetProgramLog(Program* program, char* log) { return give_all(program->log + '\0', log); }

int nvrtcGetCUBINSize(Program* program, std::size_t* size) {
  return give(size, program->cubin.size());
}

int nvrtcGetCUBIN(Program* program, char* cubin) { return give_all(program->cubin, cubin); }
}
// NOLINTEND(readability-identifier-naming)
