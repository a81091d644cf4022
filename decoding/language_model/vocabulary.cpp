#include "decoding/language_model/vocabulary.h"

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

}  // namespace

// The top byte of a tag is a short word's length, or else all ones.
std::uint64_t Vocabulary::tag_of(std::string_view word) {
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

std::size_t Vocabulary::home(std::uint64_t tag) const { return (mix(tag) >> 32) * index_.size() >> 32; }

std::size_t Vocabulary::place(std::string_view word, std::uint64_t tag) const {
  for (std::size_t i = home(tag);; i = i + 1 == index_.size() ? 0 : i + 1) {
    const Entry entry = index_[i];
    if (entry.word == kAbsent || (entry.tag == tag && (word.size() < kTagBytes || (*this)[entry.word] == word)))
      return i;
  }
}

void Vocabulary::reserve(std::int64_t words) {
  ends_.reserve(words);
  index_.assign(std::min<std::int64_t>(words + words / 2 + 16, UINT32_MAX), {});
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
