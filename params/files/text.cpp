#include "params/internal/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <optional>

namespace ndrt::detail {
namespace {

struct Character {
  std::uint32_t code;
  std::size_t bytes;
};

/// Nothing unless `text` starts with well-formed UTF-8.
std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  if (bytes == 0) return Character{lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return std::nullopt;
  std::uint32_t code = lead & (0x7FU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xC0) != 0x80) return std::nullopt;
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::uint32_t kLeast[] = {0x80, 0x800, 0x10000};
  if (code < kLeast[bytes - 2] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return std::nullopt;
  return Character{code, bytes};
}

bool disturbs(std::uint32_t code) {
  const auto within = [code](std::uint32_t low, std::uint32_t high) { return code >= low && code <= high; };
  return code < 0x20 || within(0x7F, 0x9F) || code == 0x61C || within(0x200E, 0x200F) || within(0x2028, 0x202E) ||
         within(0x2066, 0x2069);
}

}  // namespace

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::optional<Character> character = first_character(text);
    if (!character) return false;
    text.remove_prefix(character->bytes);
  }
  return true;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::optional<Character> character = first_character(text);
    if (character && !disturbs(character->code)) {
      result += text.substr(0, character->bytes);
    } else if (character && character->bytes > 1) {
      result += fmt::format("\\u{:04x}", character->code);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<std::uint8_t>(text[0]));
    }
    text.remove_prefix(character ? character->bytes : 1);
  }
  return result;
}

std::string quote(std::string_view name) {
  constexpr std::size_t kLongest = 200;
  return fmt::format("'{}{}'", printable(name.substr(0, kLongest)), name.size() > kLongest ? "..." : "");
}

std::string without_tag(const std::string& name) {
  return name.substr(name.starts_with("arg:") || name.starts_with("aux:") ? 4 : 0);
}

std::string lower_case(std::string_view text) {
  std::string result;
  for (const unsigned char letter : text) result += static_cast<char>(std::tolower(letter));
  return result;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string align(std::vector<Row> rows, std::size_t text_columns) {
  constexpr std::size_t kWidest = 120;  // One absurd name must not pad every other row.
  std::vector<std::size_t> widths(rows[0].cells.size());
  for (Row& row : rows) {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      row.cells[i] = printable(row.cells[i]);
      // The bytes are an upper bound on the columns, and exact for ASCII. fmt pads by real widths.
      widths[i] = std::clamp(row.cells[i].size(), widths[i], kWidest);
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      text += i < text_columns ? fmt::format("{:<{}}  ", row.cells[i], widths[i])
                               : fmt::format("{:>{}}  ", row.cells[i], widths[i]);
    }
    text += printable(row.remark);
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace ndrt::detail
