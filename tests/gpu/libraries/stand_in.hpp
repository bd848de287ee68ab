#pragma once

// What the stand-ins for cuBLAS and cuDNN share. They compute on the host, check their arguments as
// the real ones do, and record their calls. Each is steered by words in STAND_IN_LIBRARIES:
//
//   start=1            creating a handle fails with this status
//   fail=5000          running anything fails with this status
//   fail_query=1008    so does asking cuDNN about an algorithm
//   version=8907       what cudnnGetVersion gives
//   estimate=2,0       the algorithms that cuDNN's heuristic puts first
//   fastest=7          those that are the fastest when timed
//   fastest_in_tf32=2  those that cuDNN also reports on in its default arithmetic, before all else
//   refuse=1,0         those that accept a shape, but then refuse to run
//   varying=1          those that cuDNN reports as not deterministic

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "croton/dtype.hpp"

namespace croton::stand_in {

/// The numbers after "name=", if any.
std::vector<int> setting(std::string_view name);
int setting_or(std::string_view name, int otherwise);

void record(const std::string& line);

/// Runs `work` in its turn on the stand-in driver's stream, or at once on the null stream.
void enqueue(void* stream, const std::function<void()>& work);
/// Gives the driver's status, which is an error while the stream is being captured.
int synchronize(void* stream);

/// Within queued work, where the host finds that much of the device's memory.
void* on_host(const void* address, std::size_t bytes);
std::vector<double> read_values(const void* from, DType dtype, std::int64_t count);
/// `to` is the host's address.
void write_value(void* to, DType dtype, std::int64_t position, double value);
/// Whether the scaling factors are 1 and 0, in the type that goes with `dtype`.
bool overwrites(const void* alpha, const void* beta, DType dtype);

}  // namespace croton::stand_in

/// The calls since this was last asked, one per line.
extern "C" const char* stand_in_calls();
