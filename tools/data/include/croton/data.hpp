#pragma once

#include <iterator>
#include <map>
#include <optional>

#include "croton/array.hpp"

/// Reading data sets, and cutting them into batches. A file that is malformed, ambiguous or beyond
/// a limit gives a FormatError, and one that cannot be opened an Error.
namespace croton::data {

inline constexpr std::int64_t kDefaultMaxBytes = std::int64_t{4} << 30;

struct ReadOptions {
  /// The most memory that the result may take. A mapped file takes none.
  std::int64_t max_bytes = kDefaultMaxBytes;
  /// Maps the file, so it may be larger than memory, and must not be changed in place meanwhile.
  /// Writing to the array leaves the file alone. One that is gzipped, big-endian or in Fortran
  /// order is read into memory all the same.
  bool mmap = false;
};

/// NumPy's format, gzipped or not.
Array read_npy(const std::string& path, const ReadOptions& options = {});
/// The format of MNIST, gzipped or not.
Array read_idx(const std::string& path, const ReadOptions& options = {});

/// Named columns of numbers.
class Table {
 public:
  /// `values` is a matrix with one column per name.
  Table(std::vector<std::string> names, Array values);

  const std::vector<std::string>& names() const { return names_; }
  const Array& values() const { return values_; }
  /// A copy of one column, as a vector; or of the columns `name__0`, `name__1`, ... as a matrix.
  Array operator[](const std::string& name) const;
  /// A copy of these columns, as a matrix.
  Array select(const std::vector<std::string>& names) const;

 private:
  std::vector<std::string> names_;
  Array values_;
};

/// What is left empty is worked out from the file.
struct CsvOptions {
  /// The columns to read, in this order. By default, all whose names do not start with '#'.
  std::vector<std::string> columns;
  DType dtype = float64;
  /// One character. A space stands for any run of spaces and tabs.
  std::optional<std::string> separator;
  /// "." or ",". The other one may then group thousands.
  std::optional<std::string> decimal;
  /// Whether the first row that is not skipped names the columns.
  std::optional<bool> header;
  /// Names to use in place of the header's.
  std::vector<std::string> names;
  /// Lines to ignore at the top.
  std::int64_t skip_rows = 0;
  /// Rows to ignore at the bottom. Unless it is given, a last row of totals is an error.
  std::optional<std::int64_t> skip_footer;
  /// What an empty cell or "NA" stands for. Unless it is given, they are errors.
  std::optional<double> missing;
  /// Limits both the text, after gzip, and the result.
  std::int64_t max_bytes = kDefaultMaxBytes;
  /// Any name that iconv knows, such as "cp1252" or "utf-16".
  std::string encoding = "utf-8";
};

Table read_csv(const std::string& path, const CsvOptions& options = {});

struct LoaderOptions {
  /// In a new order for each epoch, which depends only on the seed and the epoch.
  bool shuffle = true;
  std::uint64_t seed = 0;
  /// Leaves out an epoch's last batch if it is short.
  bool drop_last = false;
  /// How many batches a thread keeps ready. With 0 there is no thread.
  int prefetch = 2;
  /// Which slice of each joint batch to give, and of how many. By default, this process's.
  std::optional<int> rank;
  std::optional<int> ranks;
};

/// Batches of the rows of some arrays, epoch after epoch. Copies share their place.
class Loader {
 public:
  using Batch = std::vector<Array>;

  /// Shares the arrays, whose first sizes must agree. `batch_size` counts one rank's rows.
  Loader(std::vector<Array> arrays, std::int64_t batch_size, const LoaderOptions& options = {});

  /// A new array for each of the loader's. After an epoch's last batch comes the next one's first.
  Batch next();

  /// The batches in a whole epoch, and those that are left of this one. All ranks have as many.
  std::int64_t size() const;
  std::int64_t remaining() const;
  /// The epoch of the next batch, from 0.
  std::int64_t epoch() const;

  /// The place in the data, as a few scalars. It is the same on all ranks.
  std::map<std::string, Array> state() const;
  /// Goes on from there, with that seed. The batch size and the number of ranks may have changed.
  void load_state(const std::map<std::string, Array>& state);

  /// Runs to the end of the present epoch.
  class Iterator {
   public:
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;

    const Batch& operator*() const { return batch_; }
    Iterator& operator++() {
      if (--left_ > 0) batch_ = loader_->next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return left_ == 0; }

   private:
    friend class Loader;
    explicit Iterator(Loader& loader)
        : loader_(&loader), left_(loader.remaining()), batch_(loader.next()) {}

    Loader* loader_;
    std::int64_t left_;
    Batch batch_;
  };
  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Draws `label [###   ] done/total note` on the standard error, if that is a terminal, at most ten
/// times a second. Erases it once `done` reaches `total`.
void show_progress(const std::string& label, std::int64_t done, std::int64_t total,
                   const std::string& note = "");

}  // namespace croton::data
