#pragma once

// BERT's uncased WordPiece tokenizer.

#include <utf8proc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sstream>
#include <unordered_map>
#include <vector>

class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& vocabulary) {
    std::ifstream file(vocabulary);
    int id = 0;
    for (std::string line; std::getline(file, line); ++id) ids_[line.substr(0, line.find('\r'))] = id;
    if (!ids_.contains("[CLS]"))
      throw std::runtime_error("cannot read BERT's vocabulary from " + vocabulary.string());
  }

  /// At most `limit` tokens, with the two that mark the ends.
  std::vector<int> operator()(const std::string& text, std::size_t limit) const {
    std::vector<int> tokens = {ids_.at("[CLS]")};
    std::istringstream words(spaced(text));
    for (std::string word; tokens.size() < limit && words >> word;) add_pieces(word, tokens);
    tokens.resize(std::min(tokens.size(), limit - 1));
    tokens.push_back(ids_.at("[SEP]"));
    return tokens;
  }

 private:
  static bool stands_alone(utf8proc_int32_t c, utf8proc_category_t kind) {
    const bool is_han = (c >= 0x3400 && c <= 0x4DBF) || (c >= 0x4E00 && c <= 0x9FFF) ||
                        (c >= 0xF900 && c <= 0xFAFF) || (c >= 0x20000 && c <= 0x2CEAF) ||
                        (c >= 0x2F800 && c <= 0x2FA1F);
    return is_han || (c < 128 && std::ispunct(c) != 0) ||
           (kind >= UTF8PROC_CATEGORY_PC && kind <= UTF8PROC_CATEGORY_PO);
  }

  /// In lower case, without accents and control characters, and with spaces around punctuation.
  static std::string spaced(const std::string& text) {
    const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> decomposed(
        utf8proc_NFD(reinterpret_cast<const utf8proc_uint8_t*>(text.c_str())), std::free);
    if (!decomposed) throw std::runtime_error("a sentence is not UTF-8");
    std::string result;
    for (const utf8proc_uint8_t* next = decomposed.get(); *next != 0;) {
      utf8proc_int32_t c = 0;
      next += utf8proc_iterate(next, -1, &c);
      const utf8proc_category_t kind = utf8proc_category(c);
      if (c == '\t' || c == '\r' || (kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP)) {
        result += ' ';
      } else if (kind != UTF8PROC_CATEGORY_MN && kind < UTF8PROC_CATEGORY_CC && c != 0xFFFD) {
        utf8proc_uint8_t bytes[4];
        const std::string letter(bytes, bytes + utf8proc_encode_char(utf8proc_tolower(c), bytes));
        result += stands_alone(c, kind) ? ' ' + letter + ' ' : letter;
      }
    }
    return result;
  }

  /// The longest piece that fits comes first. A word that the pieces cannot spell is unknown as a whole.
  void add_pieces(const std::string& word, std::vector<int>& tokens) const {
    const std::size_t before = tokens.size();
    const bool is_too_long = std::ranges::count_if(word, [](char byte) { return (byte & 0xC0) != 0x80; }) > 100;
    for (std::size_t start = 0; start < word.size();) {
      const auto piece = [&](std::size_t size) { return (start == 0 ? "" : "##") + word.substr(start, size); };
      std::size_t size = is_too_long ? 0 : word.size() - start;
      while (size > 0 && !ids_.contains(piece(size))) --size;
      if (size == 0) {
        tokens.resize(before);
        return tokens.push_back(ids_.at("[UNK]"));
      }
      tokens.push_back(ids_.at(piece(size)));
      start += size;
    }
  }

  std::unordered_map<std::string, int> ids_;
};
