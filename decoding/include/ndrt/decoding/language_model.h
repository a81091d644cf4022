#pragma once

// An n-gram model with back-off. docs/language_models.md gives the rules.

#include <ndrt/runtime/ndarray.h>

#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace ndrt {

namespace detail {
struct LanguageModelImpl;
}  // namespace detail

/// A shared handle to a model that never changes. Any thread may use it.
class NDRT_API LanguageModel {
 public:
  /// From an ARPA file, plain or gzipped, or from what `save` wrote.
  static LanguageModel load(const std::filesystem::path& path);
  static LanguageModel load(std::span<const std::byte> bytes);
  /// As safetensors.
  void save(const std::filesystem::path& path) const;
  void save(std::ostream& stream) const;

  int order() const;
  /// Words are numbered from 0, with `<unk>`, `<s>` and `</s>` among them.
  std::int32_t num_words() const;
  std::string_view word(std::int32_t index) const;
  std::optional<std::int32_t> find(std::string_view word) const;

  /// The base-10 logarithm of the probability of some words with spaces between them, as KenLM gives it.
  double score(std::string_view sentence, bool bos = true, bool eos = true) const;

 private:
  friend struct detail::LanguageModelImpl;

  explicit LanguageModel(std::shared_ptr<detail::LanguageModelImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<detail::LanguageModelImpl> impl_;
};

}  // namespace ndrt
