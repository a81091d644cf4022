#pragma once

// Filling a record's options struct from values that come without their C++ types.

#include <ndrt/ops/op.h>

#include <string_view>

namespace ndrt::detail {

inline bool is_tuple(AttrType type) { return type == AttrType::integers || type == AttrType::reals; }

/// The value that `text` spells for a field of that type, unless it is only text.
std::optional<Attr> parse_attr(std::string_view text, AttrType type = AttrType::shape);

// Between an operand that is a number, and a field that keeps a number's kind.
Operand to_operand(const Attr& number);
Attr to_number_attr(const Operand& number, const char* op);

/// An error names the field and its `owner`, such as an op or a layer.
NDRT_API void set_field(const char* owner, const Field& field, void* options, const Attr& value);
/// Throws if `attrs` has a name that the table lacks, or lacks a required one. Null if the table is empty.
NDRT_API std::shared_ptr<void> make_options(const char* owner, const OptionsDef& table, const Attrs& attrs);

}  // namespace ndrt::detail
