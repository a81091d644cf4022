#include "decoding/language_model/vocabulary.h"

#include <array>
#include <cstring>

#include "decoding/language_model/ngram_view.h"

namespace ndrt::detail {
namespace {

constexpr std::size_t kTagBytes = sizeof(std::uint64_t);

std::uint64_t mix(std::uint64_t bits) {
  // An address differs between runs, so no file can hold words that always collide. No result depends on it.
  static constexpr char kSeed = 0;
  bits = (bits ^ reinterpret_cast<std::uintptr_t>(&kSeed)) * NgramKey::kFirstFactor;
  bits = (bits ^ bits >> 32) * NgramKey::kSecondFactor;
  return bits ^ bits >> 32;
}

template <class T>
std::uint64_t bytes_at(std::string_view word, std::size_t offset) {
  T bytes = 0;
  std::memcpy(&bytes, word.data() + offset, sizeof(T));
  return bytes;
}

/// A short word is its own tag, with its length in the top byte, so finding it needs no look at the text. A longer
/// one's is a hash, with all ones there.
std::uint64_t tag_of(std::string_view word) {
  const std::size_t size = word.size();
  if (size >= kTagBytes) {
    std::uint64_t hash = size;
    for (std::size_t i = 0; i + kTagBytes < size; i += kTagBytes)
      hash = mix(hash ^ bytes_at<std::uint64_t>(word, i));
    return mix(hash ^ bytes_at<std::uint64_t>(word, size - kTagBytes)) | std::uint64_t{0xFF} << 56;
  }
  const std::uint64_t length = std::uint64_t{size} << 56;
  if (size >= 4)
    return length | bytes_at<std::uint32_t>(word, 0) | bytes_at<std::uint32_t>(word, size - 4) << 8 * (size - 4);
  if (size == 0) return 0;
  return length | bytes_at<std::uint8_t>(word, 0) | bytes_at<std::uint8_t>(word, size / 2) << 8 |
         bytes_at<std::uint8_t>(word, size - 1) << 16;
}

}  // namespace

std::size_t Vocabulary::home(std::uint64_t tag) const { return (mix(tag) >> 32) * index_.size() >> 32; }

std::size_t Vocabulary::next_match(std::size_t start, std::uint64_t tag) const {
  for (std::size_t i = start;; ++i) {
    if (i == index_.size()) i = 0;
    if (index_[i].tag == tag || index_[i].word == kAbsent) return i;
  }
}

std::size_t Vocabulary::place(std::string_view word, std::uint64_t tag) const {
  std::size_t i = next_match(home(tag), tag);
  while (word.size() >= kTagBytes && index_[i].word != kAbsent && (*this)[index_[i].word] != word)
    i = next_match(i + 1, tag);
  return i;
}

std::int32_t Vocabulary::find(std::string_view word) const { return index_[place(word, tag_of(word))].word; }

void Vocabulary::find_all(std::span<const std::string_view> words, std::span<std::int32_t> indices) const {
  constexpr std::size_t kAtOnce = 64;
  std::array<std::uint64_t, kAtOnce> tags{};
  std::array<std::size_t, kAtOnce> unsure{};
  for (std::size_t first = 0; first < words.size(); first += kAtOnce) {
    const std::size_t end = std::min(first + kAtOnce, words.size());
    for (std::size_t i = first; i < end; ++i) {
      tags[i - first] = tag_of(words[i]);
      __builtin_prefetch(&index_[home(tags[i - first])]);
    }
    std::size_t num_unsure = 0;
    for (std::size_t i = first; i < end; ++i) {
      indices[i] = index_[next_match(home(tags[i - first]), tags[i - first])].word;
      unsure[num_unsure] = i;
      num_unsure += (words[i].size() >= kTagBytes) & (indices[i] != kAbsent);
    }
    const std::span to_compare(unsure.data(), num_unsure);
    for (const std::size_t i : to_compare) __builtin_prefetch(&ends_[indices[i]]);
    for (const std::size_t i : to_compare) __builtin_prefetch((*this)[indices[i]].data());
    for (const std::size_t i : to_compare) {
      if ((*this)[indices[i]] != words[i]) indices[i] = find(words[i]);
    }
  }
}

void Vocabulary::reserve(std::int64_t words) {
  ends_.reserve(words);
  index_.assign(std::min<std::int64_t>(2 * words + 16, UINT32_MAX), {});
  for (std::int32_t i = 0; i < size(); ++i) {
    const std::uint64_t tag = tag_of((*this)[i]);
    index_[place((*this)[i], tag)] = {tag, i};
  }
}

bool Vocabulary::add(std::string_view word) {
  if (ends_.size() >= std::ssize(index_) * 3 / 4) reserve(2 * ends_.size());
  const std::uint64_t tag = tag_of(word);
  Entry& entry = index_[place(word, tag)];
  if (entry.word != kAbsent) return false;
  entry = {tag, size()};
  text_.append(word);
  ends_.push_back(text_.size());
  return true;
}

}  // namespace ndrt::detail
