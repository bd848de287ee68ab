#include "croton/cache.hpp"

#include <doctest/doctest.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>

#include "cache/entry.hpp"
#include "cache/settings.hpp"
#include "cache/store.hpp"
#include "croton/error.hpp"
#include "host/descriptor.hpp"
#include "runtime/process.hpp"

namespace cache = croton::cache;
namespace fs = std::filesystem;
using namespace croton::compiler;
using namespace croton::testing;
using croton::runtime::contents_of;
using doctest::Contains;

namespace {

// The function that returns `value`. Throws if the code returns anything else.
Loaded load(int value) {
  const std::string text = std::to_string(value);
  Loaded loaded =
      load_or_compile("graph " + text, [&] { return "int f(void) { return " + text + "; }"; });
  if (reinterpret_cast<int (*)()>(loaded.library->symbol("f"))() != value) {
    throw std::logic_error("the cache gave the wrong code for " + text);
  }
  return loaded;
}

bool hits(int value) { return load(value).cache_hit; }

struct EmptyCache {
  TemporaryFolder root;
  fs::path folder = root.path / "nested/cache";
  Setting directory{"CROTON_CACHE_DIR", folder};
  Setting limit{"CROTON_CACHE_LIMIT", ""};

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder), {}}; }

  // What a child writes on standard error while it compiles two functions after `prepare`.
  template <class Prepare>
  std::string warnings_of_child(Prepare prepare) const {
    const auto log = croton::runtime::Descriptor::in_memory("");
    CHECK(succeeded(start_child([&] {
      dup2(log.number(), STDERR_FILENO);
      return prepare() && !hits(1) && !hits(2);
    })));
    return contents_of(log.path());
  }
};

// Gives up this process's capabilities, with which root would write anywhere.
bool obey_file_modes() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  return syscall(SYS_capset, &header, none.data()) == 0;
}

void check_one_warning(const std::string& warnings, const char* text) {
  CHECK(std::ranges::count(warnings, '\n') == 1);
  CHECK(Contains(text) == warnings.c_str());
}

}  // namespace

TEST_CASE_FIXTURE(EmptyCache, "a function is compiled once, into a private folder") {
  CHECK(cache::info().entries == 0);
  CHECK_FALSE(hits(1));
  CHECK_FALSE(hits(2));
  CHECK(load_or_compile("graph 1", nullptr).cache_hit);
  CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
  const cache::Info info = cache::info();
  CHECK(info.directory == folder.string());
  CHECK(info.entries == 2);
  CHECK(info.bytes == fs::file_size(files().at(0)) + fs::file_size(files().at(1)));
  CHECK(info.limit == 1 << 30);
}

TEST_CASE_FIXTURE(EmptyCache, "live functions share a library, and dropped ones free it") {
  Loaded first = load(1);
  fs::resize_file(files().at(0), 0);
  CHECK(load(1).library == first.library);
  const std::weak_ptr<void> watcher = first.library;
  first = {};
  CHECK(watcher.expired());
}

TEST_CASE_FIXTURE(EmptyCache, "a failed compile leaves no entry") {
  CHECK_THROWS_AS(load_or_compile("bad", [] { return "not C"; }), croton::CompileError);
  CHECK(cache::info().entries == 0);
}

TEST_CASE_FIXTURE(EmptyCache, "each number of lanes has its own entry") {
  for (const bool second_time : {false, true}) {
    for (const char* lanes : {"1", "8"}) {
      const Setting setting("CROTON_LANES", lanes);
      CHECK(hits(1) == second_time);
    }
  }
}

TEST_CASE_FIXTURE(EmptyCache, "the toolchain must match, unless there is none") {
  CHECK_FALSE(hits(1));
  const fs::path other = root.path / "other-cc";
  write_file(other, "#!/bin/sh\nexec cc \"$@\"\n");
  fs::permissions(other, fs::perms::owner_all);
  const Setting forced("CROTON_CC", other);
  CHECK_FALSE(hits(1));
  CHECK(hits(1));

  fs::remove(other);
  fs::copy(folder, root.path / "copy");
  const Setting copy("CROTON_CACHE_DIR", root.path / "copy");
  CHECK(hits(1));
  CHECK_THROWS_AS(load(2), croton::CompileError);
}

TEST_CASE("every truncation and every flipped bit of an entry is noticed") {
  const std::string image("some\0image", 10);
  const std::string bytes = encode_entry("signature", {"toolchain", image});
  CHECK(decode_entry("signature", bytes).value_or(Entry{}).image == image);
  CHECK_FALSE(decode_entry("another", bytes).has_value());
  for (std::size_t bit = 0; bit < 8 * bytes.size(); ++bit) {
    std::string flipped = bytes;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ 1 << bit % 8);
    CHECK_FALSE(decode_entry("signature", flipped).has_value());
    CHECK_FALSE(decode_entry("signature", bytes.substr(0, bit / 8)).has_value());
  }
}

TEST_CASE_FIXTURE(EmptyCache, "a damaged entry is compiled again and mended") {
  load(2);
  const std::string foreign = contents_of(files().at(0));
  cache::clear();
  load(1);
  const fs::path entry = files().at(0);
  const std::string sound = contents_of(entry);
  std::vector<std::string> damaged{"", sound + "x", foreign};
  std::mt19937 random(1);
  for (int i = 0; i < 8; ++i) {
    damaged.push_back(sound.substr(0, random() % sound.size()));
    damaged.emplace_back(sound)[random() % sound.size()] ^= 4;
  }
  damaged.push_back(
      encode_entry(entry.stem().string(),
                   {decode_entry(entry.stem().string(), sound).value_or(Entry{}).toolchain,
                    "a sound entry that does not load"}));
  for (const std::string& bytes : damaged) {
    write_file(entry, bytes);
    CHECK_FALSE(hits(1));
    CHECK(hits(1));
  }
}

TEST_CASE_FIXTURE(EmptyCache, "16 processes share a cache while some prune and clear it") {
  std::vector<pid_t> children(16);
  for (int i = 0; i < 16; ++i) {
    children[i] = start_child([&] {
      const auto log = croton::runtime::Descriptor::in_memory("");
      dup2(log.number(), STDERR_FILENO);
      for (int step = 0; step < 12; ++step) {
        load((step + i / 4) % 6);
        if (i == 0) cache::clear();
        if (i == 1) cache::prune(cache::info().bytes / 2);
      }
      return contents_of(log.path()).empty();
    });
  }
  for (const pid_t child : children) CHECK(succeeded(child));
  for (int value = 0; value < 6; ++value) load(value);
  CHECK(cache::info().entries == 6);
  CHECK(files().size() == 6);
}

TEST_CASE_FIXTURE(EmptyCache,
                  "a writer that dies in mid-write leaves only a draft, later removed") {
  // The kernel ends the child when its write passes the limit on a file's size.
  load(1);
  const std::string bytes = contents_of(files().at(0));
  cache::clear();
  CHECK_FALSE(succeeded(start_child([&] {
    signal(SIGXFSZ, [](int) { raise(SIGKILL); });
    const rlimit size{bytes.size() - 1, bytes.size() - 1};
    return setrlimit(RLIMIT_FSIZE, &size) == 0 && hits(1);
  })));
  REQUIRE(files().size() == 1);
  const fs::path draft = files().at(0);
  CHECK(cache::info().entries == 0);
  CHECK_FALSE(hits(1));
  cache::prune();
  CHECK(fs::exists(draft));
  fs::last_write_time(draft, fs::last_write_time(draft) - std::chrono::hours(2));
  cache::prune();
  CHECK_FALSE(fs::exists(draft));
}

TEST_CASE_FIXTURE(EmptyCache, "writers killed at random moments harm nobody") {
  const Setting scratch("TMPDIR", root.path);
  std::mt19937 random(2);
  for (int round = 0; round < 12; ++round) {
    const pid_t child = start_child([]() -> bool {
      for (int value = 0;; ++value) load(value);
    });
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 40'000));
    kill(child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    CHECK(WTERMSIG(status) == SIGKILL);
  }
  const std::int64_t entries = cache::info().entries;
  for (int value = 0; value < entries; ++value) CHECK(hits(value));
}

TEST_CASE_FIXTURE(EmptyCache, "a folder that cannot be made gives one warning") {
  write_file(root.path / "nested", "a file in the way");
  check_one_warning(warnings_of_child([] { return true; }), "Not a directory");
}

TEST_CASE_FIXTURE(EmptyCache, "a read-only folder serves hits and gives one warning") {
  load(7);
  fs::permissions(folder, fs::perms::owner_read | fs::perms::owner_exec);
  const std::string warnings = warnings_of_child([] { return obey_file_modes() && hits(7); });
  fs::permissions(folder, fs::perms::owner_all);
  check_one_warning(warnings, "Permission denied");
}

TEST_CASE_FIXTURE(EmptyCache, "a folder that others can write is neither read nor written") {
  load(1);
  fs::permissions(folder, fs::perms::others_write, fs::perm_options::add);
  check_one_warning(warnings_of_child([] { return true; }), "other users can write");
  CHECK(files().size() == 1);
  CHECK_THROWS_WITH_AS(cache::clear(), Contains("other users can write"), croton::Error);
}

TEST_CASE_FIXTURE(EmptyCache, "the least recently used entries go first") {
  for (const int value : {1, 2, 3, 1}) load(value);
  const std::int64_t room = cache::info().bytes * 7 / 6;
  const Setting bound("CROTON_CACHE_LIMIT", std::to_string(room));
  load(4);
  CHECK(cache::info().bytes <= room);
  for (const int value : {4, 1, 3}) CHECK(hits(value));
  CHECK(cache::prune(room / 2) == 2);
  CHECK(hits(3));
  CHECK_THROWS_AS(cache::prune(-1), croton::Error);

  const Setting off("CROTON_CACHE_LIMIT", "0");
  load(5);
  CHECK_FALSE(hits(5));
}

TEST_CASE_FIXTURE(EmptyCache, "clear removes only Croton's entries") {
  const Loaded held = load(1);
  const std::string hash(32, 'a');
  for (const std::string& name :
       {hash, hash + ".so", hash + ".croton-entry.bak", "sub/" + hash + ".croton-entry",
        std::string("my.croton-entry")}) {
    write_file(folder / name, "keep");
  }
  CHECK(cache::clear() == 1);
  CHECK(files().size() == 5);
  CHECK(reinterpret_cast<int (*)()>(held.library->symbol("f"))() == 1);
  CHECK_FALSE(hits(1));
}

TEST_CASE("the environment sets the folder and the limit") {
  const Setting unset("CROTON_CACHE_DIR", "");
  const Setting home("HOME", "/home/someone");
  const Setting relative("XDG_CACHE_HOME", "relative");
  CHECK(cache::directory() == "/home/someone/.cache/croton");
  const Setting absolute("XDG_CACHE_HOME", "/fast");
  CHECK(cache::directory() == "/fast/croton");

  CHECK(parse_size("123") == 123);
  CHECK(parse_size("2k") == 2048);
  CHECK(parse_size("3M") == 3 << 20);
  CHECK(parse_size("5G") == std::int64_t{5} << 30);
  for (const char* bad : {"G", "-1", "1.5G", "10 M", "1KK", "99999999999G"}) {
    const Setting limit("CROTON_CACHE_LIMIT", bad);
    CHECK_THROWS_WITH_AS(cache_limit(), Contains("CROTON_CACHE_LIMIT"), croton::Error);
  }
}
