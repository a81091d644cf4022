#include <ndrt/ops/autograd.h>

#include <algorithm>
#include <cmath>

#include "ops/internal/fields.h"
#include "ops/internal/tape.h"
#include "params/internal/initializer_records.h"
#include "params/internal/name_pattern.h"
#include "params/internal/narrowing.h"
#include "params/internal/parameter_loading.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

void check_argument(const InitializerDef& record, const Field& field, const Attr& value) {
  if (field.type == AttrType::text) {
    if (std::ranges::count(field.choices, std::get<std::string>(value.value())) > 0) return;
    fail(ErrorKind::value, "{}: expected {} '{}', got {}", record.name, field.name,
         fmt::join(field.choices, "' or '"), to_string(value));
  }
  const auto number = to_operand(value).item<double>();
  if (!std::isfinite(number))
    fail(ErrorKind::value, "{}: expected a finite {}, got {}", record.name, field.name, number);
  if (number < 0 && std::string_view(field.name) == record.not_negative)
    fail(ErrorKind::value, "{}: expected a {} of 0 or more, got {}", record.name, field.name, number);
}

struct FromRecord : init::Initializer {
  FromRecord(const InitializerDef& record, const std::shared_ptr<void>& options)
      : Initializer([&record, options](std::string_view name,
                                       const NDArray& array) { record.fill(options.get(), name, array); },
                    [&record, options] { return to_json(record, options.get()); }) {}
};

}  // namespace

init::Initializer make_initializer(const InitializerDef& record, const Attrs& arguments) {
  std::shared_ptr<void> options;
  try {
    options = make_options(record.name, record.options, arguments);
  } catch (const Error& error) {
    throw Error(ErrorKind::value, error.what());
  }
  for (const Field& field : record.options.fields) check_argument(record, field, field.get(field, options.get()));
  return FromRecord(record, options);
}

void fill_with(const Operand& value, std::string_view name, const NDArray& array) {
  require_fit(value, array.dtype(), name);
  NDArray{array} = view_of(value).is_number() ? NDArray(value) : value.as_in_context(array.context());
}

}  // namespace ndrt::detail

namespace ndrt::init {

using detail::fail;

void Initializer::operator()(std::string_view name, const NDArray& array) const {
  if (!fill_) fail(ErrorKind::state, "cannot initialize '{}' with an empty initializer", name);
  const autograd::Pause pause;
  try {
    fill_(name, array);
  } catch (const Error& error) {
    fail(error.kind(), "cannot initialize '{}': {}", name, error.what());
  }
}

std::string Initializer::dumps() const {
  if (!json_) fail(ErrorKind::state, "dumps: Mixed, Load, an empty initializer and your own have no JSON form");
  return json_();
}

Constant::Constant(const Operand& value)
    : Initializer([value](std::string_view name, const NDArray& array) { detail::fill_with(value, name, array); },
                  [value] { return detail::constant_to_json(value); }) {
  detail::refuse_if_recorded(value, "the value of an initializer");
}

Mixed::Mixed(const std::vector<std::string>& patterns, const std::vector<Initializer>& initializers)
    : Initializer([initializers, compiled = std::vector<detail::NamePattern>(patterns.begin(), patterns.end())](
                      std::string_view name, const NDArray& array) {
        for (std::size_t i = 0; i < compiled.size(); ++i) {
          if (compiled[i].matches_start_of(name)) return initializers[i].fill()(name, array);
        }
        fail(ErrorKind::value, "no pattern of Mixed matches; end its patterns with \".*\"");
      }) {
  if (patterns.size() != initializers.size() ||
      std::ranges::any_of(initializers, [](const Initializer& entry) { return !entry; })) {
    fail(ErrorKind::value, "Mixed: expected an initializer for each of {} patterns", patterns.size());
  }
}

Load::Load(const NamedArrays& arrays, const Initializer& default_init)
    : Initializer([by_name = detail::arrays_by_name(arrays), default_init](std::string_view name,
                                                                           const NDArray& array) {
        const auto found = by_name.find(name);
        if (found == by_name.end()) {
          if (default_init) return default_init.fill()(name, array);
          fail(ErrorKind::not_found, "Load has no array of that name, and no default_init");
        }
        if (!found->second.defined())
          fail(ErrorKind::value, "its entry in the file has no values that ndrt can read");
        if (found->second.shape() != array.shape()) {
          fail(ErrorKind::value, "it has shape {}, but Load's array has {}", array.shape(), found->second.shape());
        }
        detail::require_fit(found->second, array.dtype(), name);
        found->second.copyto(array);
      }) {}

Load::Load(const std::filesystem::path& path, const Initializer& default_init)
    : Load(detail::load_all_but_foreign(ArrayFile(path)), default_init) {}

}  // namespace ndrt::init
