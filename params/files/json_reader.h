#pragma once

#include <nlohmann/json.hpp>

#include "params/internal/files/open_file.h"

namespace ndrt::detail {

/// Takes a file's JSON as the parser meets it. A tree would hide repeated names, and take many times the text's
/// size.
class JsonReader : public nlohmann::json::json_sax_t {
 public:
  /// The text starts at byte `start` of `input`. `complaint` opens the message if it is not JSON.
  JsonReader(OpenFile& file, InputFile& input, std::int64_t start, const char* complaint)
      : file_(file), input_(input), start_(start), complaint_(complaint) {}

  void parse(const std::string& text) {
    // The parser would take a NUL for the end.
    if (const std::size_t place = text.find('\0'); place != std::string::npos) reject(place, "it has a NUL");
    nlohmann::json::sax_parse(text, this);
  }

  bool null() override { return skip_value(); }
  bool boolean(bool) override { return skip_value(); }
  bool number_integer(std::int64_t) override { return skip_value(); }
  bool number_unsigned(std::uint64_t) override { return skip_value(); }
  bool number_float(double, const std::string&) override { return skip_value(); }
  bool binary(nlohmann::json::binary_t&) override { return skip_value(); }

  bool parse_error(std::size_t position, const std::string&, const nlohmann::json::exception& error) override {
    // The parser's message starts with a code, and ends with all of the last token.
    const std::string_view message = error.what();
    reject(position - 1, printable(message.substr(message.find(": ") + 2, 160)));
  }

 protected:
  /// Passes over a value, or throws a Refusal where the format expects another kind.
  virtual bool skip_value() const = 0;

  bool descend() {
    check_limit(file_.limits, &FileLimits::json_depth, ++depth_, "its JSON is nested {} deep or more");
    return true;
  }

  OpenFile& file_;
  InputFile& input_;
  std::int64_t depth_ = 0;

 private:
  [[noreturn]] void reject(std::size_t place, const std::string& cause) const {
    input_.reject(start_ + static_cast<std::int64_t>(place), complaint_ + (": " + cause));
  }

  std::int64_t start_;
  const char* complaint_;
};

}  // namespace ndrt::detail
