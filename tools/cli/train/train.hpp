#pragma once

// `croton train`: its options, and the parts of it.

#include "cli/actions.hpp"
#include "croton/solvers.hpp"

namespace croton::cli {

struct ExampleFiles {
  FileOptions inputs;
  std::string target;
};

struct TrainOptions {
  ExampleFiles training;
  ExampleFiles validation;
  double validation_split = 0;
  /// What archives and tables call the target.
  std::string target_name = "target";
  /// Each is KEY=VALUE, for read_csv.
  std::vector<std::string> csv;
  bool mmap = false;
  double scale = 1;

  /// These two are chosen if they are empty.
  std::string loss;
  std::string solver;
  std::optional<double> learning_rate;
  double momentum = 0;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  std::string schedule = "constant";
  std::int64_t warmup = 0;
  /// Patterns of the names of shared values.
  std::vector<std::string> only;
  std::vector<std::string> freeze;

  std::int64_t epochs = 1;
  std::optional<std::int64_t> batch_size;
  std::uint64_t seed = 0;
  std::string device = "cpu";
  std::optional<std::int64_t> memory_limit;

  std::string folder;
  bool resume = false;
  std::int64_t checkpoint_every = 0;
};

/// For an input or the target, the names of the columns that it took for want of its own.
using ColumnOrders = std::map<std::string, std::vector<std::string>>;

/// One array per input of the model, with rows of that input's shape, and then any target. Columns
/// are put in the order that `orders` has for them, and else give it theirs.
std::vector<Array> read_examples(const Function& model, const ExampleFiles& files,
                                 const TrainOptions& options, ColumnOrders& orders);
/// The array with rows of the shape `wanted`, if that needs no element to move. Else it throws.
Array with_rows_like(const Array& array, const Shape& wanted, const std::string& name);
/// Throws unless every element is a whole number that the type can hold.
void require_whole(const Array& array, DType dtype, const std::string& name);

/// The functions of a batch of examples. Both give the metrics, as float64 means over its rows.
struct Trainer {
  Function step;
  /// Changes no shared value.
  Function evaluate;
  std::vector<std::string> metrics;
  /// None if the model's own updates do the training.
  std::optional<solvers::Solver> solver;
  /// What was chosen, for the user.
  std::string description;
};
Trainer make_trainer(const Function& model, const std::vector<Array>& examples, const Size& batch,
                     std::int64_t steps, const TrainOptions& options);

void train(const Function& model, const TrainOptions& options);

}  // namespace croton::cli
