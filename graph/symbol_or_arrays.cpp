#include "graph/internal/symbol_or_arrays.h"

#include <algorithm>

#include "graph/internal/read_symbol.h"

namespace ndrt::detail {
namespace {

/// The other JSON that ndrt reads is an index of shards, whose first key is none of a symbol's.
bool starts_as_symbol(InputFile& input, bool is_expected) {
  // No file of arrays is shorter, and each has a NUL here. So a stream of arrays is not read past its end.
  std::string head = input.peek(10);
  const bool is_utf16 = head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF");
  if (!is_utf16 && head.find('\0') != std::string::npos) return false;
  if (!is_utf16 && is_expected) return true;
  head = input.peek(256);
  std::erase_if(head, [](char letter) {
    return letter == '\0' || std::string_view(" \t\r\n\xEF\xBB\xBF\xFE\xFF").find(letter) != std::string::npos;
  });
  constexpr const char* kKeys[] = {"nodes", "arg_nodes", "node_row_ptr", "heads", "attrs"};
  return std::ranges::any_of(kKeys,
                             [&](const char* key) { return head.starts_with(fmt::format("{{\"{}\"", key)); });
}

}  // namespace

std::variant<Symbol, std::unique_ptr<const OpenFile>> open_symbol_or_arrays(const std::filesystem::path& path,
                                                                            const FileLimits& limits,
                                                                            bool expects_symbol) {
  InputFile input = open_input(path);
  // Of a damaged file with such a name, the symbols' reader can say more.
  if (path.string().ends_with("symbol.json") || starts_as_symbol(input, expects_symbol)) return read_symbol(input);
  return std::make_unique<const OpenFile>(std::move(input), limits);
}

}  // namespace ndrt::detail
