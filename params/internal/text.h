#pragma once

// Names that came from outside, made safe to show, and tables of them.

#include <ndrt/runtime/config.h>

#include <string>
#include <string_view>
#include <vector>

namespace ndrt::detail {

NDRT_API bool is_utf8(std::string_view text);

/// `text` with an escape for each byte that is not UTF-8, and each character that controls a terminal or the
/// direction of writing. The result is unchanged by a second pass.
NDRT_API std::string printable(std::string_view text);

/// For a message: printable, in quotes, and cut short if it is long.
NDRT_API std::string quote(std::string_view name);

/// `name` less the "arg:" or "aux:" that MXNet's checkpoints put in front.
NDRT_API std::string without_tag(const std::string& name);

std::string lower_case(std::string_view text);

/// "1 array", "2 arrays".
NDRT_API std::string counted(std::size_t count, std::string_view noun);

struct Row {
  std::vector<std::string> cells;
  std::string remark = {};  ///< Follows the cells, and stands in for those that are missing.
};

/// A line for each row, made printable. The first row has every column. Those after `text_columns` hold numbers,
/// and are aligned right.
NDRT_API std::string align(std::vector<Row> rows, std::size_t text_columns);

}  // namespace ndrt::detail
