// Readers of data files, and batches.

#include "croton/data.hpp"

#include "arrays.hpp"
#include "bind.hpp"

namespace croton::python {
namespace {

using data::Loader;
using data::Table;
using Names = std::vector<std::string>;
using NamedArrays = std::vector<std::pair<std::string, Array>>;

constinit const Imported kLoaderClass("croton._data", "Loader");
constinit const Imported kTableClass("croton._data", "Table");

/// Fills a field from an entry of a dict, which errors then name.
template <class Field>
void take(const Argument& options, const char* name, Field& field) {
  field = Argument{PyDict_GetItemString(options.value.ptr(), name), options.operation, name}
              .template as<Field>();
}
#define CROTON_TAKE(name) take(given, #name, options.name)

template <auto kRead>
Array read_array(const std::string& path, std::int64_t max_bytes, bool mmap) {
  const WithoutGil unlocked;
  return kRead(path, {max_bytes, mmap});
}

nb::object read_csv(const std::string& path, Argument given) {
  data::CsvOptions options;
  CROTON_TAKE(columns);
  CROTON_TAKE(dtype);
  CROTON_TAKE(separator);
  CROTON_TAKE(decimal);
  CROTON_TAKE(header);
  CROTON_TAKE(names);
  CROTON_TAKE(skip_rows);
  CROTON_TAKE(skip_footer);
  CROTON_TAKE(missing);
  CROTON_TAKE(max_bytes);
  CROTON_TAKE(encoding);
  return wrap(kTableClass, [&] {
    const WithoutGil unlocked;
    return data::read_csv(path, options);
  }());
}

nb::object new_loader(Argument arrays, Argument given) {
  std::int64_t batch_size = 0;
  take(given, "batch_size", batch_size);
  data::LoaderOptions options;
  CROTON_TAKE(shuffle);
  CROTON_TAKE(seed);
  CROTON_TAKE(drop_last);
  CROTON_TAKE(prefetch);
  CROTON_TAKE(rank);
  CROTON_TAKE(ranks);
  // Borrowed, since they may be larger than memory. The capsule frees them under the GIL.
  std::vector<Array> borrowed;
  for (const nb::handle item : arrays.items()) borrowed.push_back(borrow_array(arrays.part(item)));
  return capsule_of(new Loader(std::move(borrowed), batch_size, options));
}

Loader& loader_of(const Argument& self) {
  if (!kLoaderClass.is_type_of(self.value)) self.refuse("a Loader");
  return *static_cast<Loader*>(held_by(self.value));
}

const Table& table_of(const Argument& self) {
  if (!kTableClass.is_type_of(self.value)) self.refuse("a Table");
  return unwrap<Table>(self.value);
}

Loader::Batch next_batch(Argument self) {
  Loader& loader = loader_of(self);
  const WithoutGil unlocked;
  return loader.next();
}

}  // namespace

void bind_data(const Binder& bind) {
  bind("data::read_npy", read_array<data::read_npy>);
  bind("data::read_idx", read_array<data::read_idx>);
  bind("data::read_csv", read_csv);
  bind("data::show_progress", data::show_progress);

  bind(
      "Table::new", +[](const Names& names, const Array& values) {
        return wrap(kTableClass, Table(names, values));
      });
  bind("Table::names", +[](Argument self) { return table_of(self).names(); });
  bind("Table::values", +[](Argument self) { return table_of(self).values(); });
  bind(
      "Table::column",
      +[](Argument self, const std::string& name) { return table_of(self)[name]; });
  bind(
      "Table::select",
      +[](Argument self, const Names& names) { return table_of(self).select(names); });

  bind("Loader::new", new_loader);
  bind("Loader::next", next_batch);
  bind("Loader::size", +[](Argument self) { return loader_of(self).size(); });
  bind("Loader::remaining", +[](Argument self) { return loader_of(self).remaining(); });
  bind("Loader::epoch", +[](Argument self) { return loader_of(self).epoch(); });
  bind(
      "Loader::state", +[](Argument self) {
        const std::map<std::string, Array> state = loader_of(self).state();
        return NamedArrays(state.begin(), state.end());
      });
  bind(
      "Loader::load_state", +[](Argument self, const NamedArrays& state) {
        loader_of(self).load_state({state.begin(), state.end()});
      });
}

}  // namespace croton::python
