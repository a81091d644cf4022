#pragma once

// Filling an op's options struct from values that come without their C++ types.

#include <ndrt/ops/op.h>

#include <string_view>

namespace ndrt::detail {

/// The value that `text` spells, unless it is only text.
std::optional<Attr> parse_attr(std::string_view text);

// Between an operand that is a number, and a field that keeps a number's kind.
Operand to_operand(const Attr& number);
Attr to_number_attr(const Operand& number, const char* op);

/// An error names the op and the field.
NDRT_API void set_field(const OpDef& op, const Field& field, void* options, const Attr& value);

}  // namespace ndrt::detail
