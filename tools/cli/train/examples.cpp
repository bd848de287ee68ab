// Matching data files to a model's inputs and to the target.

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "cli/train/train.hpp"
#include "croton/data.hpp"
#include "data/csv/numbers.hpp"
#include "data/npz.hpp"
#include "data/table.hpp"
#include "data/unzipped.hpp"
#include "ir/node.hpp"
#include "values/number.hpp"

namespace croton::cli {
namespace {

using Names = std::vector<std::string>;

template <class T>
T number_in(const std::string& text, const std::string& option) {
  if (const std::optional<T> value = data::parsed<T>(text)) return *value;
  throw WrongCall(fmt::format("--csv {} needs a number", option));
}

Names listed_in(const std::string& text) {
  Names names(1);
  for (const char c : text) c == ',' ? void(names.emplace_back()) : names.back().push_back(c);
  return names;
}

data::CsvOptions csv_options(const Names& given) {
  data::CsvOptions csv;
  for (const std::string& option : given) {
    const std::size_t equals = std::min(option.find('='), option.size());
    const std::string key = option.substr(0, equals);
    const std::string value = option.substr(std::min(equals + 1, option.size()));
    const bool is_true = data::same_but_for_case(value, "true");
    if (key == "separator") {
      csv.separator = value == "\\t" ? "\t" : value;
    } else if (key == "decimal") {
      csv.decimal = value;
    } else if (key == "encoding") {
      csv.encoding = value;
    } else if (key == "header" && (is_true || data::same_but_for_case(value, "false"))) {
      csv.header = is_true;
    } else if (key == "columns" || key == "names") {
      (key == "names" ? csv.names : csv.columns) = listed_in(value);
    } else if (key == "skip_rows" || key == "max_bytes") {
      (key == "skip_rows" ? csv.skip_rows : csv.max_bytes) = number_in<std::int64_t>(value, option);
    } else if (key == "skip_footer") {
      csv.skip_footer = number_in<std::int64_t>(value, option);
    } else if (key == "missing") {
      csv.missing = number_in<double>(value, option);
    } else {
      throw WrongCall(fmt::format(
          "--csv takes separator=, decimal=, header=true or false, columns=, names=, skip_rows=, "
          "skip_footer=, missing=, encoding= and max_bytes=, not '{}'",
          option));
    }
  }
  return csv;
}

/// The columns `others` of a table, in the order of their namesakes in `first`.
Names in_order_of(const Names& first, const Names& others, const std::string& title) {
  const auto are_numbers = [](const Names& names) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i] != std::to_string(i)) return false;
    }
    return true;
  };
  // A file without a header has only positions to go by, and one column has no order.
  const bool by_position =
      are_numbers(first) || are_numbers(others) || (first.size() == 1 && others.size() == 1);
  if (by_position && std::set(first.begin(), first.end()) != std::set(others.begin(), others.end()))
    return others;
  Names ordered;
  for (const std::size_t position :
       data::positions_of(others, first, title + " must have the columns of the training data"))
    ordered.push_back(others[position]);
  return ordered;
}

/// Columns go to their namesakes. The others go to `owner`, unless that has columns of its own.
data::NamedArrays share_out(const data::Table& table, const Names& names, const std::string& owner,
                            const std::string& title, ColumnOrders& orders) {
  data::NamedArrays arrays;
  std::set<std::size_t> taken;
  for (const std::string& name : names) {
    const std::vector<std::size_t> found =
        data::columns_named(table.names(), name, title).positions;
    taken.insert(found.begin(), found.end());
    if (!found.empty()) arrays[name] = table[name];
  }
  Names others;
  for (std::size_t i = 0; i < table.names().size(); ++i) {
    if (!taken.contains(i)) others.push_back(table.names()[i]);
  }
  if (owner.empty() || others.empty() || arrays.contains(owner)) return arrays;
  const auto [order, is_first] = orders.try_emplace(owner, others);
  arrays[owner] = table.select(is_first ? others : in_order_of(order->second, others, title));
  return arrays;
}

/// `owner` takes what has no name of its own, and may be empty.
data::NamedArrays read_file(const std::string& path, const Names& names, const std::string& owner,
                            const TrainOptions& options, ColumnOrders& orders) {
  const std::string title = "'" + path + "'";
  const data::CsvOptions csv = csv_options(options.csv);
  const std::string start = runtime::read_up_to(data::open_unzipped(path).source, 4);
  if (start == "PK\x03\x04")
    return data::decode_npz(data::read_unzipped(path, csv.max_bytes), names, title, csv.max_bytes);
  const bool is_npy = start == "\x93NUM";
  if (!is_npy && !start.starts_with(std::string(2, '\0')))
    return share_out(data::read_csv(path, csv), names, owner, title, orders);
  if (owner.empty())
    throw WrongCall(fmt::format("write NAME={}: the model has several inputs", path));
  return {{owner, (is_npy ? data::read_npy : data::read_idx)(path, {csv.max_bytes, options.mmap})}};
}

}  // namespace

Array with_rows_like(const Array& array, const Shape& wanted, const std::string& name) {
  const Shape row = ir::part(Shape(array.shape().begin(), array.shape().end()), 1);
  if (!ir::is_static(wanted) && wanted.size() == row.size()) return array;
  const auto long_axes = [](Shape shape) {
    std::erase(shape, 1);
    return shape;
  };
  // [height, width, channel] must not pass for [channel, height, width].
  const bool is_flat = long_axes(row).size() <= 1 || long_axes(wanted).size() <= 1;
  if (is_flat ? ir::product(row) != ir::product(wanted) : long_axes(row) != long_axes(wanted)) {
    throw ShapeError(fmt::format("the rows of '{}' have the shape {}, but the model needs {}", name,
                                 ir::describe(row), ir::describe(wanted)));
  }
  return array.reshape(ir::joined({array.shape()[0]}, ir::value_of(wanted, {})));
}

void require_whole(const Array& array, DType dtype, const std::string& name) {
  for (std::int64_t i = 0; !can_cast(array.dtype(), dtype) && i < array.size(); ++i) {
    const runtime::Number given = runtime::load(array, i);
    const double value = runtime::convert(given, array.dtype(), float64).real;
    if (runtime::convert(runtime::convert(given, array.dtype(), dtype), dtype, float64).real ==
        value)
      continue;
    throw DTypeError(fmt::format("row {} of '{}' holds {}, but the model needs {}",
                                 i / (array.size() / array.shape()[0]) + 1, name, value,
                                 name_of(dtype)));
  }
}

std::vector<Array> read_examples(const Function& model, const ExampleFiles& files,
                                 const TrainOptions& options, ColumnOrders& orders) {
  const Names inputs = input_names(model);
  const std::string& target = options.target_name;
  const Names names = ir::contains(inputs, target) ? inputs : ir::joined(inputs, {target});
  data::NamedArrays given;
  const auto add = [&](data::NamedArrays arrays) {
    given.merge(arrays);
    if (!arrays.empty()) throw WrongCall(fmt::format("'{}' is given twice", arrays.begin()->first));
  };
  for (const std::string& option : files.inputs) {
    const auto [name, path] = split(option, names, "input");
    add(name.empty() ? read_file(path, names, inputs.size() == 1 ? inputs[0] : "", options, orders)
                     : read_file(path, {name}, name, options, orders));
  }
  if (!files.target.empty()) {
    add(read_file(files.target, {target}, target, options, orders));
    if (!given.contains(target))
      throw WrongCall(fmt::format("'{}' holds no array named '{}'", files.target, target));
  }

  std::vector<Array> arrays;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const bool is_target = i == inputs.size();
    if (!given.contains(names[i])) {
      if (is_target) break;
      throw WrongCall(fmt::format("input '{0}' is missing: give it as {0}=FILE", names[i]));
    }
    const Array& array = arrays.emplace_back(given.at(names[i]));
    if (array.ndim() == 0 || (!is_target && model.inputs()[i].ndim() == 0))
      throw ShapeError(fmt::format("'{}' is a scalar, but must have a row per example", names[i]));
    if (array.shape()[0] != arrays[0].shape()[0]) {
      throw ShapeError(fmt::format("'{}' has {} rows, but '{}' has {}", names[0],
                                   arrays[0].shape()[0], names[i], array.shape()[0]));
    }
    if (is_target) break;
    const Tensor& input = model.inputs()[i];
    if (!is_floating(input.dtype())) require_whole(array, input.dtype(), names[i]);
    arrays.back() = with_rows_like(array, ir::part(input.shape(), 1), names[i]);
  }
  return arrays;
}

}  // namespace croton::cli
