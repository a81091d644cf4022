#pragma once

// What the commands' tables and JSON share.

#include <ndrt/params/files.h>

#include <nlohmann/json.hpp>

namespace ndrt::cli {

using Json = nlohmann::json;

/// The text itself or, if JSON cannot hold it since it is not UTF-8, its printable form.
Json json_text(const std::string& text);
/// JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf".
Json json_number(double number);
/// For a foreign one, what the file calls it.
std::string dtype_text(const FileEntry& entry);
/// Its dtype, shape, storage and bytes.
Json json_layout(const FileEntry& entry);
/// In ASCII, with an escape for every other character.
void print_json(const Json& json);

}  // namespace ndrt::cli
