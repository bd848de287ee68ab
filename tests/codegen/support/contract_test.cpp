#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include "build_c.hpp"
#include "support/support.hpp"

namespace croton::test {
namespace {

using std::int64_t;

// The C structures of the generated code.
struct Axis {
  int64_t extent, a, b, c;
};
struct Contraction {
  const Axis* axes;
  std::array<int, 4> counts;
  int masked;
};
using Task = void(void* job, int64_t task, int worker);
struct Host {
  void (*parallel_for)(void* context, Task* task, void* job, int64_t tasks);
  void* context;
  int workers;
};
using Contract = void(const Contraction*, const void*, const void*, void*, char*, int64_t,
                      const Host*);

enum Group : std::uint8_t { kBatch, kRows, kColumns, kDepth };
using Groups = std::array<std::vector<Axis>, 4>;
using Stride = int64_t Axis::*;
using Random = std::mt19937_64;

int64_t below(Random& random, int64_t limit) { return static_cast<int64_t>(random() % limit); }

/// The offsets of every position of a group, in order.
std::vector<int64_t> offsets(const std::vector<Axis>& group, Stride stride) {
  std::vector<int64_t> all = {0};
  for (const Axis& axis : group) {
    std::vector<int64_t> finer;
    for (const int64_t outer : all)
      for (int64_t i = 0; i < axis.extent; ++i) finer.push_back(outer + i * (axis.*stride));
    all = finer;
  }
  return all;
}

/// Lays an operand out in a random order of axes, with gaps and reversals. Inputs may also be
/// broadcast or overlap themselves.
void lay_out(Groups& groups, Stride stride, std::array<Group, 3> used, Random& random) {
  std::shuffle(used.begin(), used.end(), random);
  std::vector<Axis*> axes;
  for (const Group group : used)
    for (auto axis = groups.at(group).rbegin(); axis != groups.at(group).rend(); ++axis)
      axes.push_back(&*axis);
  if (below(random, 4) == 0) std::shuffle(axes.begin(), axes.end(), random);
  int64_t size = 1;
  for (Axis* axis : axes) {
    const int64_t twist = below(random, 16);
    if (twist < 2 && stride != &Axis::c) {
      axis->*stride = twist;
      continue;
    }
    if (twist == 2 || twist == 3) size += twist - 1;
    axis->*stride = twist == 4 ? -size : size;
    size *= std::max<int64_t>(axis->extent, 1);
  }
}

Groups random_groups(Random& random) {
  Groups groups;
  const int64_t long_group = 1 + below(random, 4);
  for (const Group group : {kBatch, kRows, kColumns, kDepth}) {
    const int64_t count = std::array{0, 1, 1, 1, 1, 2, 2, 3}.at(below(random, 8));
    const double most = group == kBatch ? 3 : (group == long_group ? 900 : 60);
    for (int64_t i = 0; i < count; ++i) {
      const auto limit =
          static_cast<int64_t>(std::ceil(std::pow(most, 1.0 / static_cast<double>(count))));
      groups.at(group).push_back({.extent = below(random, 50) == 0 ? 0 : 1 + below(random, limit)});
    }
  }
  lay_out(groups, &Axis::a, {kBatch, kRows, kDepth}, random);
  lay_out(groups, &Axis::b, {kBatch, kDepth, kColumns}, random);
  lay_out(groups, &Axis::c, {kBatch, kRows, kColumns}, random);
  return groups;
}

/// Exactly the memory that an operand's strides reach.
template <class T>
struct Operand {
  int64_t low = 0, size = 1;
  Fenced memory;

  Operand(const Groups& groups, Stride stride, Fenced::Side fence) : memory(0) {
    for (const auto& group : groups) {
      for (const Axis& axis : group) {
        const int64_t reach = std::max<int64_t>(axis.extent - 1, 0) * (axis.*stride);
        low += std::min<int64_t>(reach, 0);
        size += std::abs(reach);
      }
    }
    memory = Fenced(size * sizeof(T), fence);
  }
  [[nodiscard]] T* begin() const { return memory.data<T>(); }
  [[nodiscard]] T* end() const { return begin() + size; }
  [[nodiscard]] T* origin() const { return begin() - low; }
};

/// Runs the tasks backwards, on each worker's scratch in turn.
void run_backwards(void* context, Task* task, void* job, int64_t tasks) {
  while (tasks-- > 0) task(job, tasks, static_cast<int>(tasks % *static_cast<int*>(context)));
}

template <class T>
class Problem {
 public:
  Problem(const Groups& groups, int masked, Random& random)
      : groups_(groups),
        masked_(masked),
        fence_(static_cast<Fenced::Side>(below(random, 2) == 0)),
        a_(groups, &Axis::a, fence_),
        b_(groups, &Axis::b, fence_),
        c_(groups, &Axis::c, fence_) {
    for (const Operand<T>* input : {&a_, &b_}) {
      // Sums of small integers are exact in any order.
      for (T& value : *input) value = static_cast<T>(below(random, 9) - 4);
      if (masked == 0) continue;
      input->begin()[below(random, input->size)] = std::numeric_limits<T>::quiet_NaN();
      input->begin()[below(random, input->size)] = std::numeric_limits<T>::infinity();
    }
  }

  /// Makes the sums inexact, so that their order shows.
  void roughen() {
    for (T& value : a_) value /= 7;
  }

  /// All of c's memory, gaps included, after the product.
  std::vector<T> run(Contract* contract, int workers) const {
    std::vector<Axis> axes;
    Contraction shape{.masked = masked_};
    for (std::size_t i = 0; i < groups_.size(); ++i) {
      axes.insert(axes.end(), groups_.at(i).begin(), groups_.at(i).end());
      shape.counts.at(i) = static_cast<int>(groups_.at(i).size());
    }
    shape.axes = axes.data();
    const int64_t stride = (scratch_bytes() + 63) / 64 * 64;
    const Fenced scratch(stride * workers);
    const Host host{run_backwards, &workers, workers};
    std::fill(c_.begin(), c_.end(), kUntouched);
    contract(&shape, a_.origin(), b_.origin(), c_.origin(), scratch.data<char>(), stride,
             workers > 1 ? &host : nullptr);
    return {c_.begin(), c_.end()};
  }

  [[nodiscard]] std::vector<T> expected() const {
    std::vector<T> c(c_.size, kUntouched);
    const auto a_starts = starts(&Axis::a);
    const auto b_starts = starts(&Axis::b);
    const auto c_starts = starts(&Axis::c);
    const auto a_depth = offsets(groups_[kDepth], &Axis::a);
    const auto b_depth = offsets(groups_[kDepth], &Axis::b);
    const std::size_t depth = a_depth.size();
    const int64_t* a_steps = a_depth.data();
    const int64_t* b_steps = b_depth.data();
    for (std::size_t i = 0; i < c_starts.size(); ++i) {
      const T* a = a_.origin() + a_starts[i];
      const T* b = b_.origin() + b_starts[i];
      T sum = 0;
      for (std::size_t k = 0; k < depth; ++k) {
        const T x = a[a_steps[k]];
        const T y = b[b_steps[k]];
        const bool hard_zero = ((masked_ & 1) != 0 && x == 0) || ((masked_ & 2) != 0 && y == 0);
        if (!hard_zero) sum += x * y;
      }
      c[c_starts[i] - c_.low] = sum;
    }
    return c;
  }

 private:
  static constexpr T kUntouched = 0.25;

  [[nodiscard]] std::vector<int64_t> starts(Stride stride) const {
    std::vector<Axis> axes;
    for (const Group group : {kBatch, kRows, kColumns})
      axes.insert(axes.end(), groups_.at(group).begin(), groups_.at(group).end());
    return offsets(axes, stride);
  }

  [[nodiscard]] int64_t scratch_bytes() const {
    const auto [fixed, per_depth, depth_block, unit, column_block] =
        codegen::contract_scratch(dtype_of<T>());
    const int64_t depth =
        std::min<int64_t>(std::ssize(offsets(groups_[kDepth], &Axis::a)), depth_block);
    const int64_t columns =
        (std::ssize(offsets(groups_[kColumns], &Axis::b)) + unit - 1) / unit * unit;
    return fixed + per_depth * depth + int64_t{sizeof(T)} * depth * std::min(columns, column_block);
  }

  Groups groups_;
  int masked_;
  Fenced::Side fence_;
  Operand<T> a_, b_, c_;
};

template <class T>
bool same(const std::vector<T>& x, const std::vector<T>& y) {
  return std::ranges::equal(x, y,
                            [](T p, T q) { return p == q || (std::isnan(p) && std::isnan(q)); });
}

/// Shapes that take the paths which random ones seldom reach.
std::vector<Groups> chosen_groups() {
  return {
      // Both inputs transposed, with several blocks of depth and columns.
      {{{}, {{70, 1, 0, 300}}, {{300, 0, 330, 1}}, {{330, 70, 1, 0}}}},
      // b too large to be read in place.
      {{{}, {{20, 100, 0, 270}}, {{270, 0, 1, 1}}, {{100, 1, 270, 0}}}},
      // A 3x3 convolution of 2 images of 3 padded 16x16 channels into 10 channels, and its kernel's
      // gradient.
      {{{},
        {{10, 27, 0, 196}},
        {{2, 0, 768, 1960}, {14, 0, 16, 14}, {14, 0, 1, 1}},
        {{3, 9, 256, 0}, {3, 3, 16, 0}, {3, 1, 1, 0}}}},
      {{{},
        {{3, 256, 0, 9}, {3, 16, 0, 3}, {3, 1, 0, 1}},
        {{10, 0, 196, 27}},
        {{2, 768, 1960, 0}, {14, 16, 14, 0}, {14, 1, 1, 0}}}},
  };
}

TEST_CASE_TEMPLATE("contractions equal plain loops, with the same bits for any workers", T, float,
                   double) {
  codegen::Support support;
  const std::string name = support.function("contract", dtype_of<T>(), codegen::Lanes::one);
  const std::string source = support.text() + kExport +
                             fmt::format(
                                 "void run(const ct_contraction *shape, const {0} *a, const {0} "
                                 "*b, {0} *c, char *scratch,\n"
                                 "         int64_t stride, const ct_host *host) {{ {1}(shape, a, "
                                 "b, c, scratch, stride, host); }}\n",
                                 support.type(dtype_of<T>(), codegen::Lanes::one), name);
  Random random(sizeof(T));  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (const Build& build : runnable_builds()) {
    INFO(build.command);
    const Library library(build, source);
    auto* contract = library.function<Contract>("run");
    std::vector<Groups> cases = chosen_groups();
    while (cases.size() < 100) cases.push_back(random_groups(random));
    for (std::size_t i = 0; i < cases.size(); ++i) {
      CAPTURE(i);
      Problem<T> problem(cases[i], i % 5 == 4 ? static_cast<int>(1 + below(random, 3)) : 0, random);
      CHECK(same(problem.run(contract, 1), problem.expected()));
      problem.roughen();
      CHECK(same(problem.run(contract, 1),
                 problem.run(contract, static_cast<int>(2 + below(random, 7)))));
    }
  }
}

}  // namespace
}  // namespace croton::test
