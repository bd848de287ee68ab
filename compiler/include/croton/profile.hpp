#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace croton {

/// Where the time of one call went.
struct Profile {
  struct Kernel {
    /// Its kind and shape, as in `explain`.
    std::string name;
    /// The operations that it computes, with the user's lines.
    std::string lines;
    /// More than one inside a loop. The other figures are totals over these runs.
    std::int64_t runs = 0;
    double seconds = 0;
    /// The sizes of the buffers that it reads and writes.
    double bytes = 0;
    /// Each elementwise operation counts once, and a product's multiply-add twice.
    double flops = 0;
  };
  struct Event {
    int kernel = 0;
    double start = 0;
    double seconds = 0;
  };

  /// In the order of the program.
  std::vector<Kernel> kernels;
  /// The runs in order of time, up to the first 100,000.
  std::vector<Event> events;
  double seconds = 0;

  /// A table of the kernels, the slowest first.
  std::string text() const;
  /// The events as JSON in the Trace Event Format, which Perfetto opens.
  std::string trace() const;
};

}  // namespace croton
