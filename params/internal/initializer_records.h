#pragma once

#include <ndrt/ops/attributes.h>
#include <ndrt/params/initializer.h>

namespace ndrt::detail {

/// An initializer whose arguments are plain values. Constant, Mixed and Load take arrays or other initializers, and
/// so have no record.
struct InitializerDef {
  const char* name = nullptr;
  const char* alias = nullptr;  ///< In lower case.
  const char* doc = "";
  /// In MXNet's order. A number must be finite, and text must be one of its field's choices.
  OptionsDef options;
  const char* not_negative = "";  ///< The argument that is a spread, if any.
  void (*fill)(const void* options, std::string_view name, const NDArray& array) = nullptr;
};

NDRT_API std::vector<const InitializerDef*> list_initializers();

/// Throws a value error for an argument that is unknown or bad.
NDRT_API init::Initializer make_initializer(const InitializerDef& record, const Attrs& arguments);

/// Writes a number, or an array that broadcasts. Throws if `array`'s dtype cannot hold it.
void fill_with(const Operand& value, std::string_view name, const NDArray& array);

/// MXNet's JSON form of an initializer.
std::string to_json(const InitializerDef& record, const void* options);
std::string constant_to_json(const NDArray& value);

}  // namespace ndrt::detail
