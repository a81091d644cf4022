#pragma once

#include <string_view>
#include <vector>

#include "decoding/language_model/rows.h"

namespace ndrt::detail {

inline constexpr std::string_view kUnknownWord = "<unk>";
inline constexpr std::string_view kStartMark = "<s>";
inline constexpr std::string_view kEndMark = "</s>";

/// Words, numbered in the order in which they were added.
class Vocabulary {
 public:
  static constexpr std::int32_t kAbsent = -1;

  Vocabulary() { reserve(0); }

  std::int32_t size() const { return static_cast<std::int32_t>(ends_.size()); }
  std::string_view operator[](std::int32_t index) const {
    const std::int64_t start = index == 0 ? 0 : ends_[index - 1];
    return {text_.begin() + start, text_.begin() + ends_[index]};
  }

  std::int32_t find(std::string_view word) const;
  /// The same for many words, whose cache misses then overlap.
  void find_all(std::span<const std::string_view> words, std::span<std::int32_t> indices) const;

  void reserve(std::int64_t words);
  /// Returns false, and adds nothing, if the word is there.
  bool add(std::string_view word);

  const Rows<char, std::uint8_t>& text() const { return text_; }
  const Rows<std::int64_t, std::int64_t>& ends() const { return ends_; }

 private:
  struct [[gnu::packed]] Entry {
    std::uint64_t tag = 0;
    std::int32_t word = kAbsent;
  };

  std::size_t home(std::uint64_t tag) const;
  /// The first entry from `start` on that is empty or has the tag.
  std::size_t next_match(std::size_t start, std::uint64_t tag) const;
  /// The word's entry, or the empty one where it belongs.
  std::size_t place(std::string_view word, std::uint64_t tag) const;

  Rows<char, std::uint8_t> text_;
  Rows<std::int64_t, std::int64_t> ends_;
  std::vector<Entry> index_;
};

}  // namespace ndrt::detail
