#include "npz.hpp"

#include <fmt/core.h>
#include <zip.h>

#include <list>

#include "croton/error.hpp"
#include "data/npy.hpp"
#include "data/unzipped.hpp"

namespace croton::data {
namespace {

template <class Object, auto kRelease>
using Owned = std::unique_ptr<Object, std::integral_constant<decltype(kRelease), kRelease>>;

/// An archive in memory.
class Archive {
 public:
  /// `failure` begins every error.
  Archive(std::string_view bytes, int flags, std::string failure)
      : failure_(std::move(failure)),
        source_(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr)) {
    if (!source_) throw std::bad_alloc();
    zip_error_t error;
    zip_error_init(&error);
    const Owned<zip_error_t, zip_error_fini> cleanup(&error);
    zip_.reset(zip_open_from_source(source_.get(), flags, &error));
    expect(zip_ != nullptr, &error);
    // The archive has taken over one reference, and the bytes must outlive it.
    zip_source_keep(source_.get());
  }

  std::optional<zip_stat_t> find(const std::string& name) const {
    zip_stat_t entry;
    return zip_stat(zip_.get(), name.c_str(), 0, &entry) == 0 ? std::optional(entry) : std::nullopt;
  }

  runtime::Source open(const zip_stat_t& entry) const {
    zip_file_t* const opened = zip_fopen_index(zip_.get(), entry.index, 0);
    expect(opened != nullptr, zip_get_error(zip_.get()));
    return
        [this, file = std::shared_ptr<zip_file_t>(opened, zip_fclose)](char* to, std::size_t most) {
          const zip_int64_t count = zip_fread(file.get(), to, most);
          expect(count >= 0, zip_file_get_error(file.get()));
          return count;
        };
  }

  void add(const std::string& name, std::string contents) {
    const std::string& kept = added_.emplace_back(std::move(contents));
    zip_source_t* source = zip_source_buffer(zip_.get(), kept.data(), kept.size(), 0);
    const zip_int64_t index = zip_file_add(zip_.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    expect(index >= 0 && zip_set_file_compression(zip_.get(), index, ZIP_CM_STORE, 0) == 0,
           zip_get_error(zip_.get()));
  }

  std::string finish() {
    if (zip_close(zip_.get()) != 0) expect(false, zip_get_error(zip_.get()));
    std::ignore = zip_.release();
    expect(zip_source_open(source_.get()) == 0, zip_source_error(source_.get()));
    return runtime::read_up_to([&](char* to, std::size_t most) {
      const zip_int64_t count = zip_source_read(source_.get(), to, most);
      expect(count >= 0, zip_source_error(source_.get()));
      return count;
    });
  }

 private:
  void expect(bool holds, zip_error_t* error) const {
    if (!holds) throw FormatError(fmt::format("{}: {}", failure_, zip_error_strerror(error)));
  }

  std::string failure_;
  std::list<std::string> added_;
  Owned<zip_source_t, zip_source_free> source_;
  Owned<zip_t, zip_discard> zip_;
};

}  // namespace

bool is_npz(std::string_view bytes) { return bytes.starts_with("PK"); }

NamedArrays decode_npz(std::string_view bytes, const std::vector<std::string>& wanted,
                       const std::string& title, std::int64_t max_inflated_bytes) {
  const Archive archive(bytes, ZIP_RDONLY, title + " is truncated or damaged");
  NamedArrays arrays;
  // Entries that overlap would count the same bytes many times.
  std::uint64_t unclaimed = bytes.size();
  std::int64_t inflated = 0;
  for (const std::string& name : wanted) {
    const std::optional<zip_stat_t> entry = archive.find(name + ".npy");
    if (!entry || arrays.contains(name)) continue;
    const std::string entry_title = fmt::format("'{}' in {}", name, title);
    const bool is_deflated = entry->comp_method == ZIP_CM_DEFLATE;
    if (!is_deflated && entry->comp_method != ZIP_CM_STORE)
      throw FormatError(entry_title + " is neither stored nor deflated: save it with numpy.savez");
    if (entry->comp_size > unclaimed) throw FormatError(entry_title + " is truncated");
    unclaimed -= entry->comp_size;

    const runtime::Source source = archive.open(*entry);
    const data::Elements elements = data::read_npy_header(source, entry_title).elements;
    const std::int64_t length = elements.checked_bytes(static_cast<std::int64_t>(entry->comp_size) *
                                                       (is_deflated ? kBestDeflateRatio : 1));
    inflated += is_deflated ? length : 0;
    if (inflated > max_inflated_bytes) {
      throw FormatError(fmt::format(
          "{} inflates to more than the limit of {} bytes: save it with numpy.savez, which does "
          "not compress",
          title, max_inflated_bytes));
    }
    arrays[name] = elements.read(source);
    // libzip tests the checksum only on a read past the end.
    if (!runtime::read_up_to(source, 1).empty())
      throw FormatError(entry_title + " is damaged: more follows its elements");
  }
  return arrays;
}

std::string encode_npz(const NamedArrays& arrays) {
  Archive archive({}, ZIP_TRUNCATE, "cannot make a .npz file");
  for (const auto& [name, array] : arrays) archive.add(name + ".npy", data::encode_npy(array));
  return archive.finish();
}

}  // namespace croton::data
