// A model as safetensors. docs/language_models.md describes the format.

#include <zlib.h>

#include <charconv>
#include <cmath>

#include "decoding/language_model/tables.h"
#include "params/internal/files/loading.h"

namespace ndrt::detail {
namespace {

constexpr const char* kVersionKey = "ndrt_language_model";
constexpr const char* kVersion = "1";
/// No ARPA file gives more, and kMaxOrder of them still have a finite sum.
constexpr float kLargestWeight = 1e36F;

NamedArrays arrays_of(const NgramTables& tables) {
  NamedArrays arrays;
  arrays.push_back({"word_ends", tables.vocabulary.ends().array()});
  arrays.push_back({"ngrams", tables.slots.array()});
  arrays.push_back({"unigrams", tables.unigrams.array()});
  arrays.push_back({"backoffs", tables.backoffs.array()});
  arrays.push_back({"word_text", tables.vocabulary.text().array()});
  return arrays;
}

std::string checksum_of(const NgramTables& tables) {
  auto sum = static_cast<uLong>(tables.order);
  for (const auto& [name, array] : arrays_of(tables))
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(storage_of(array).data), array.nbytes());
  return std::to_string(sum);
}

FileOptions options_for(const NgramTables& tables) {
  return {.format = FileFormat::safetensors,
          .metadata = {
              {kVersionKey, kVersion}, {"order", std::to_string(tables.order)}, {"crc32", checksum_of(tables)}}};
}

void require(bool holds, std::string_view fault) {
  if (!holds)
    throw Refusal(fmt::format("the language model is damaged: {}; save it again from its ARPA file", fault));
}

template <class Table>
Table load_rows(const OpenFile& file, std::string_view name) {
  const auto entry = std::ranges::find(file.entries, name, &FileEntry::name);
  require(entry != file.entries.end(), fmt::format("it lacks the array '{}'", name));
  require(!is_foreign(*entry) && entry->dtype == Table::kDType && entry->shape.size() == 2 &&
              entry->shape[1] == Table::kWidth,
          fmt::format("'{}' is not {} of shape (n, {})", name, Table::kDType, Table::kWidth));
  const std::size_t index = entry - file.entries.begin();
  return Table(load_entries(file, {&index, 1}, cpu())[0]);
}

Vocabulary load_vocabulary(const OpenFile& file) {
  const auto text = load_rows<Rows<char, std::uint8_t>>(file, "word_text");
  const auto ends = load_rows<Rows<std::int64_t, std::int64_t>>(file, "word_ends");
  require(ends.size() <= INT32_MAX, "it has too many words");
  Vocabulary vocabulary;
  vocabulary.reserve(ends.size());
  std::int64_t start = 0;
  for (const std::int64_t end : ends) {
    require(start < end && end <= text.size(), "a word is empty, or lies outside the text");
    require(vocabulary.add({text.begin() + start, text.begin() + end}), "a word is there twice");
    start = end;
  }
  for (const std::string_view mark : {kUnknownWord, kStartMark, kEndMark})
    require(vocabulary.find(mark) != Vocabulary::kAbsent, fmt::format("it lacks the word {}", mark));
  return vocabulary;
}

/// All that a lookup relies on to stay in range. Its loops end whatever the keys and the links are.
void check_tables(const NgramTables& tables) {
  require(tables.order >= 1 && tables.order <= kMaxOrder, "its order is missing or out of range");
  const std::int64_t homes = tables.slots.size() - NgramTable::kReach;
  require(tables.unigrams.size() == tables.vocabulary.size() && tables.backoffs.size() > tables.unigrams.size() &&
              homes >= 1 && homes <= UINT32_MAX,
          "the sizes of its arrays do not fit");
  bool is_sound = true;
  const auto check = [&, contexts = tables.backoffs.size()](float weight, NgramState state) {
    is_sound &= (std::abs(weight) <= kLargestWeight) & (state < contexts);
  };
  for (const NgramScore& unigram : tables.unigrams) check(unigram.log10_probability, unigram.next);
  for (const NgramBackoff& backoff : tables.backoffs) check(backoff.log10_weight, backoff.shorter);
  for (const NgramSlot& slot : tables.slots) check(slot.score.log10_probability, slot.score.next);
  require(is_sound, "a weight or a context is out of range");
}

NgramTables load_tables(const OpenFile& file) try {
  const auto setting = [&](const char* key) {
    const auto found = file.metadata.find(key);
    return found == file.metadata.end() ? std::string_view() : found->second;
  };
  if (setting(kVersionKey).empty()) throw Refusal("it is safetensors, but not a language model that ndrt saved");
  if (setting(kVersionKey) != kVersion) {
    throw Refusal(
        fmt::format("the language model is in version {} of the format, and this ndrt reads version {}: "
                    "update ndrt, or save the model again from its ARPA file",
                    quote(setting(kVersionKey)), kVersion));
  }
  NgramTables tables{.vocabulary = load_vocabulary(file),
                     .unigrams = load_rows<Rows<NgramScore>>(file, "unigrams"),
                     .backoffs = load_rows<Rows<NgramBackoff>>(file, "backoffs"),
                     .slots = load_rows<Rows<NgramSlot>>(file, "ngrams")};
  std::from_chars(setting("order").begin(), setting("order").end(), tables.order);
  check_tables(tables);
  require(setting("crc32").empty() || setting("crc32") == checksum_of(tables), "its checksum does not match");
  return tables;
} catch (const Refusal& refusal) {
  file.input.reject(refusal.what());
}

}  // namespace

NgramTables read_tables(InputFile input) {
  using namespace std::string_view_literals;
  // The top bytes of the length of safetensors' header, and then its JSON.
  if (const std::string head = input.peek(9); head.size() == 9 && head.ends_with("\0\0\0{"sv))
    return load_tables(OpenFile(std::move(input), file_limits()));
  return read_arpa(input);
}

void save_tables(const std::filesystem::path& path, const NgramTables& tables) {
  save(path, arrays_of(tables), options_for(tables));
}

void save_tables(std::ostream& stream, const NgramTables& tables) {
  save(stream, arrays_of(tables), options_for(tables));
}

}  // namespace ndrt::detail
