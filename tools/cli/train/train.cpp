// The loop of training, with its reports and checkpoints.

#include "cli/train/train.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <filesystem>

#include "cli/train/event_log.hpp"
#include "croton/data.hpp"
#include "croton/distributed.hpp"
#include "croton/nn/checkpoints.hpp"
#include "host/status_line.hpp"
#include "ir/origin.hpp"

namespace croton::cli {
namespace {

using Examples = std::vector<Array>;

constexpr std::int64_t kDefaultBatchSize = 32;

/// While it lives, a first Ctrl-C or SIGTERM only asks to stop.
class StopRequests {
 public:
  StopRequests() {
    requested = 0;
    struct sigaction action{};
    action.sa_handler = [](int) { requested = 1; };
    action.sa_flags = SA_RESETHAND | SA_RESTART;
    sigaction(SIGINT, &action, &interrupt_);
    sigaction(SIGTERM, &action, &terminate_);
  }
  StopRequests(const StopRequests&) = delete;
  StopRequests& operator=(const StopRequests&) = delete;
  ~StopRequests() {
    sigaction(SIGINT, &interrupt_, nullptr);
    sigaction(SIGTERM, &terminate_, nullptr);
  }

  static inline volatile std::sig_atomic_t requested = 0;

 private:
  struct sigaction interrupt_{};
  struct sigaction terminate_{};
};

/// Sums of the metrics over some rows, and last the number of rows.
class Totals {
 public:
  explicit Totals(std::size_t metrics) : sums_(metrics + 1) {}

  void add(const std::vector<Array>& means, std::int64_t rows) {
    for (std::size_t i = 0; i < means.size(); ++i)
      sums_[i] += number(means[i]) * static_cast<double>(rows);
    sums_.back() += static_cast<double>(rows);
  }
  double mean(std::size_t metric) const { return sums_[metric] / sums_.back(); }

  nn::State state() const { return {{"sums", Array::from(sums_)}}; }
  void load_state(const nn::State& state) {
    if (!state.contains("sums") || state.at("sums").size() != std::ssize(sums_))
      throw Error("the checkpoint was made with another loss");
    std::ranges::copy(state.at("sums").values<double>(), sums_.begin());
  }

  static double number(const Array& scalar) { return scalar.to("cpu").values<double>()[0]; }

 private:
  std::vector<double> sums_;
};

bool is_finite(const Shared& value) {
  const auto finite = [](auto x) { return std::isfinite(x); };
  const Array array = value.get_value().to("cpu");
  if (array.dtype() == float64) return std::ranges::all_of(array.values<double>(), finite);
  const Array floats = array.dtype() == float32 ? array : array.astype(float32);
  return std::ranges::all_of(floats.values<float>(), finite);
}

/// Rows [begin, end) of each array, without a copy.
Examples rows_of(const Examples& arrays, std::int64_t begin, std::int64_t end) {
  Examples parts;
  for (const Array& array : arrays) {
    std::vector<std::int64_t> shape = array.shape();
    const std::size_t row_bytes = array.nbytes() / std::max<std::int64_t>(shape[0], 1);
    shape[0] = end - begin;
    parts.push_back(Array::borrow(array.dtype(), shape,
                                  static_cast<char*>(array.data()) + begin * row_bytes,
                                  std::make_shared<Array>(array)));
  }
  return parts;
}

struct Data {
  Data(const Function& model, const TrainOptions& options) {
    ColumnOrders orders;
    training = read_examples(model, options.training, options, orders);
    if (model.inputs().empty()) throw Error("the model has no input to give examples to");
    if (!options.validation.inputs.empty())
      validation = read_examples(model, options.validation, options, orders);
    if (const std::int64_t rows = training[0].shape()[0]; options.validation_split > 0) {
      const std::int64_t kept =
          rows - std::llround(options.validation_split * static_cast<double>(rows));
      validation = rows_of(training, kept, rows);
      training = rows_of(training, 0, kept);
    }
    if (!validation.empty() && validation.size() != training.size())
      throw WrongCall("the training and validation data must both have a target, or neither");
    for (std::size_t i = 0; i < validation.size(); ++i) {
      const std::vector<std::int64_t>& shape = training[i].shape();
      validation[i] = with_rows_like(validation[i], {shape.begin() + 1, shape.end()}, "validation");
      if (can_cast(validation[i].dtype(), training[i].dtype())) continue;
      if (!is_floating(training[i].dtype()))
        require_whole(validation[i], training[i].dtype(), "validation");
      validation[i] = validation[i].astype(training[i].dtype());
    }

    const Size own = model.inputs()[0].shape(0);
    is_fixed = own.is_static();
    batch_size = options.batch_size.value_or(is_fixed ? own.value() : kDefaultBatchSize);
    if (is_fixed && batch_size != own.value())
      throw WrongCall(fmt::format("the model takes only batches of {}", own.value()));
  }

  Examples training;
  Examples validation;
  std::int64_t batch_size = 0;
  /// Whether the model takes no other.
  bool is_fixed = false;
};

class Session {
 public:
  Session(const Function& model, const Data& data, const TrainOptions& options)
      : model_(model),
        options_(options),
        loader_(data.training, data.batch_size, {.seed = options.seed, .drop_last = data.is_fixed}),
        trainer_(make_trainer(model, data.training,
                              data.is_fixed ? Size(data.batch_size) : Size("batch"),
                              loader_.size() * options.epochs, options)),
        totals_(trainer_.metrics.size()) {
    if (data.validation.empty()) return;
    validation_.emplace(
        data.validation, data.batch_size,
        data::LoaderOptions{.shuffle = false, .drop_last = data.is_fixed, .rank = 0, .ranks = 1});
  }

  /// Erases the progress bar before an error is shown.
  ~Session() { runtime::show_status(""); }

  void run() {
    start();
    trainer_.step.compile();
    // Ranks would get a signal in different steps, and mpirun gives them no time.
    std::optional<StopRequests> requests;
    if (distributed::size() == 1) requests.emplace();
    while (loader_.epoch() < options_.epochs) {
      const std::int64_t epoch = loader_.epoch();
      take_step();
      const bool is_last = loader_.epoch() > epoch;
      if (is_last) finish_epoch();
      const bool stops = StopRequests::requested != 0 && loader_.epoch() < options_.epochs;
      const std::int64_t every = options_.checkpoint_every;
      if (is_last || stops || (every > 0 && step() % every == 0)) save();
      if (stops) throw Error(fmt::format("stopped after step {}: add --resume to go on", step()));
    }
    // A run that was killed between its two files may have left only this to do.
    if (is_first_rank_ && first_step_ == step()) model_.save(model_path_, Site{});
    say(fmt::format("wrote {}", model_path_));
  }

 private:
  std::int64_t& step() const { return progress_.at("step").values<std::int64_t>()[0]; }

  nn::Groups groups() {
    nn::Groups groups{{"loader", loader_}, {"totals", totals_}, {"progress", progress_}};
    if (trainer_.solver) groups.emplace("solver", *trainer_.solver);
    const std::vector<Shared> values = model_.shared();
    for (std::size_t i = 0; i < values.size(); ++i)
      groups.emplace(fmt::format("shared{}", i), values[i]);
    return groups;
  }

  void start() {
    std::error_code error;
    const bool has_checkpoint = std::filesystem::exists(checkpoint_path_, error);
    // A run writes its checkpoint first, so this model may be the only copy of the original.
    if (!has_checkpoint && std::filesystem::exists(model_path_, error)) {
      throw Error(fmt::format(
          "training would overwrite '{}', which has no checkpoint: choose another folder",
          model_path_));
    }
    if (has_checkpoint && !options_.resume) {
      throw Error(fmt::format("'{}' holds an earlier run: add --resume, or choose another folder",
                              options_.folder));
    }
    distributed::barrier();
    say("training " + trainer_.description);
    if (has_checkpoint) {
      nn::load_checkpoint(checkpoint_path_, groups(), Site{});
      if (!progress_.contains("step") || progress_.at("step").size() != 1)
        throw FormatError(fmt::format("'{}' does not say how far it got", checkpoint_path_));
      if (trainer_.solver && options_.learning_rate)
        trainer_.solver->set_learning_rate(*options_.learning_rate, Site{});
      say(fmt::format("resuming after step {}", step()));
    }
    first_step_ = step();
    for (const Shared& value : model_.shared()) {
      if (is_floating(value.dtype()) && is_finite(value)) finite_values_.push_back(value);
    }
    if (!is_first_rank_) return;
    std::filesystem::create_directories(options_.folder, error);
    if (error)
      throw Error(fmt::format("cannot make the folder '{}': {}", options_.folder, error.message()));
    log_.emplace(options_.folder, step() + 1);
  }

  void take_step() {
    const std::int64_t left = loader_.remaining() - 1;
    const std::int64_t epoch = loader_.epoch();
    const Examples batch = loader_.next();
    const std::vector<Array> metrics = trainer_.step(batch);
    ++step();
    const double loss = Totals::number(metrics[0]);
    if (!std::isfinite(loss) && !(trainer_.solver && trainer_.solver->loss_scale().defined())) {
      throw Error(fmt::format("the loss is {} in step {}: check the data, or lower --learning-rate",
                              loss, step()));
    }
    // With a loss scale, the solver has skipped a step that overflowed.
    if (std::isfinite(loss)) totals_.add(metrics, batch[0].shape()[0]);
    if (log_) log_->add("step/loss", step(), loss);
    if (!is_first_rank_) return;
    data::show_progress(fmt::format("epoch {}/{}", epoch + 1, options_.epochs),
                        loader_.size() - left, loader_.size(),
                        fmt::format("loss {:.4g}", totals_.mean(0)));
  }

  void finish_epoch() {
    std::string line = fmt::format("epoch {}/{}", loader_.epoch(), options_.epochs);
    const auto report = [&](const std::string& part, const Totals& totals) {
      line += fmt::format("  {}", part);
      for (std::size_t i = 0; i < trainer_.metrics.size(); ++i) {
        line += fmt::format(" {} {:.4g}", trainer_.metrics[i], totals.mean(i));
        if (log_) log_->add(part + "/" + trainer_.metrics[i], step(), totals.mean(i));
      }
    };
    report("training", totals_);
    totals_ = Totals(trainer_.metrics.size());
    if (validation_) {
      // On every rank, since the model itself may hold an all-reduce.
      Totals totals = totals_;
      for (const Examples& batch : *validation_)
        totals.add(trainer_.evaluate(batch), batch[0].shape()[0]);
      report("validation", totals);
    }
    say(line);
  }

  void save() {
    // A step with a finite loss can still spoil the weights, and the last checkpoint is better.
    for (const Shared& value : finite_values_) {
      if (is_finite(value)) continue;
      throw Error(
          fmt::format("'{}' is not finite after step {}: check the data, or lower --learning-rate",
                      value.name(), step()));
    }
    if (!is_first_rank_) return;
    nn::save_checkpoint(checkpoint_path_, groups(), Site{});
    model_.save(model_path_, Site{});
  }

  void say(const std::string& line) const {
    if (!is_first_rank_) return;
    fmt::print("{}\n", line);
    std::fflush(stdout);
  }

  const Function& model_;
  const TrainOptions& options_;
  const std::string checkpoint_path_ = options_.folder + "/checkpoint.safetensors";
  const std::string model_path_ = options_.folder + "/model.croton";
  const bool is_first_rank_ = distributed::rank() == 0;
  data::Loader loader_;
  std::optional<data::Loader> validation_;
  Trainer trainer_;
  /// Of this epoch so far.
  Totals totals_;
  nn::State progress_{{"step", Array::scalar(std::int64_t{0})}};
  std::int64_t first_step_ = 0;
  /// The floats that began finite, unlike a mask of infinities.
  std::vector<Shared> finite_values_;
  std::optional<EventLog> log_;
};

}  // namespace

void train(const Function& model, const TrainOptions& options) {
  Session(model, Data(model, options), options).run();
}

}  // namespace croton::cli
