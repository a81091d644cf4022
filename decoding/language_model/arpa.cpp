// The reader of ARPA files. docs/language_models.md says what it accepts.

#include <charconv>
#include <cmath>

#include "decoding/language_model/line_reader.h"
#include "decoding/language_model/table_builder.h"
#include "params/internal/files/open_file.h"

namespace ndrt::detail {
namespace {

using Weights = TableBuilder::Weights;

/// What ARPA files write for the logarithm of 0.
constexpr float kLogOfZero = -99;
/// Sums of numbers below this stay finite.
constexpr double kHuge = 1e30;

struct Mark {
  std::string_view word;
  std::string_view upper_case;
  float probability;  ///< If the file lacks it.
};

constexpr Mark kMarks[] = {{kUnknownWord, "<UNK>", -100}, {kStartMark, "<S>", kLogOfZero}, {kEndMark, "</S>", 0}};

const Mark* mark_of(std::string_view word) {
  const Mark* mark = std::ranges::find_if(
      kMarks, [&](const Mark& known) { return word == known.word || word == known.upper_case; });
  return mark == std::end(kMarks) ? nullptr : mark;
}

/// What a file that starts in one of these ways is, for telling a user who has the wrong one.
constexpr std::pair<std::string_view, std::string_view> kOtherFiles[] = {
    {"mmap lm http://kheafield.com/code",
     "it is a KenLM binary, which cannot be turned back into ARPA. Load the ARPA file that it was built from, or "
     "let the kenlm package score the words on the CPU, as with ndrt.decoding.WordScorer.from_kenlm(path)"},
    {"Trie Language Model", "it is a Sphinx binary; convert it with `sphinx_lm_convert -ofmt arpa`"},
    {"SRILM_BINARY_NGRAM", "it is an SRILM binary; convert it with `ngram -write-lm`"},
    {"iARPA", "it is IRSTLM's intermediate format; convert it with `compile-lm --text=yes`"},
    {"qARPA", "it is IRSTLM's quantised format; load the ARPA file that it was made from"},
    {"blmt", "it is an IRSTLM binary; convert it with `compile-lm --text=yes`"},
    {"BZh9", "it is compressed with bzip2; unpack it first, or use gzip"},
    {"\xFD"
     "7zXZ",
     "it is compressed with xz; unpack it first, or use gzip"},
    {"\x28\xB5\x2F\xFD", "it is compressed with zstd; unpack it first, or use gzip"},
    {"\x1f\x8b", "it is compressed with gzip twice; unpack it first"},
    {"PK\3\4", "it is a zip archive; unpack it first"},
    {"\xFF\xFE", "it is UTF-16 text; save it as UTF-8"},
    {"\xFE\xFF", "it is UTF-16 text; save it as UTF-8"},
    {"version https://git-lfs", "it is a Git LFS pointer; fetch the real file with `git lfs pull`"},
};

/// Parses all of `text`.
template <class Number>
std::optional<Number> number_in(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  return problem == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

float logarithm_in(std::string_view field, const char* role) {
  const double number = number_in<double>(field).value_or(NAN);
  if (!(number < kHuge)) {
    const bool has_comma = field.find(',') != std::string_view::npos;
    throw Refusal(fmt::format("expected a number for the {}, got {}{}", role, quote(field),
                              has_comma ? "; decimals need a point" : ""));
  }
  return number > -kHuge ? static_cast<float>(number) : kLogOfZero;
}

class ArpaReader {
 public:
  explicit ArpaReader(InputFile& input) : input_(input), lines_(input) {}

  NgramTables read() try {
    find_header();
    read_counts();
    TableBuilder builder(expected_counts());
    read_words(builder);
    for (int length = 2; length <= std::ssize(counts_); ++length) read_ngrams(builder, length);
    expect("\\end\\");
    // The checksum of gzip comes last.
    while (lines_.advance()) {
      if (keyword() == "\\data\\") throw Refusal("a second model starts here; a file may hold only one");
    }
    input_.require_unchanged();
    return builder.finish();
  } catch (const Refusal& refusal) {
    const char* const remark = lines_.is_unfinished() ? "; the file ends here, and may be cut short" : "";
    reject(lines_.number(), fmt::format("{}{}", refusal.what(), remark));
  }

 private:
  struct Count {
    std::int64_t ngrams;
    std::int64_t line;
  };

  [[noreturn]] void reject(std::int64_t line, std::string_view cause) const {
    fail(ErrorKind::format, "cannot read '{}' at line {}: {}", printable(input_.path().string()), line, cause);
  }

  /// The line in lower case, without its spaces.
  std::string keyword() const {
    std::string joined;
    for (const std::string_view field : lines_.fields()) joined += field;
    return lower_case(joined);
  }

  void advance() {
    if (!lines_.advance()) throw Refusal("the file ends without \\end\\, so it is cut short");
  }

  void expect(std::string_view heading) const {
    if (keyword() != heading) throw Refusal(fmt::format("expected {}, got {}", heading, quote(lines_.text())));
  }

  void find_header() {
    const auto refuse = [&](std::string_view cause) {
      input_.reject(fmt::format("this is not an ARPA file or a saved language model: {}", cause));
    };
    for (const auto& [start, description] : kOtherFiles) {
      if (lines_.head().starts_with(start)) refuse(description);
    }
    if (lines_.head().empty()) refuse("it is empty");
    while (lines_.advance()) {
      if (keyword() == "\\data\\") return;
      if (lines_.text().find('\0') != std::string_view::npos) refuse("it is binary, or text that is not UTF-8");
      if (keyword() == "\\1-grams:") throw Refusal("the n-grams start here, but no line above says \\data\\");
    }
    refuse("no line says \\data\\");
  }

  void read_counts() {
    for (advance(); counts_.empty() || !is_heading(); advance()) {
      const std::string line = keyword();
      const std::string start = fmt::format("ngram{}=", counts_.size() + 1);
      const auto count =
          line.starts_with(start) ? number_in<std::int64_t>(line.substr(start.size())) : std::nullopt;
      if (count.value_or(-1) < 0)
        throw Refusal(fmt::format("expected 'ngram {}=COUNT', got {}", counts_.size() + 1, quote(lines_.text())));
      if (counts_.size() == kMaxOrder) throw Refusal(fmt::format("a model's order may be at most {}", kMaxOrder));
      counts_.push_back({count.value_or(0), lines_.number()});
    }
    if (counts_[0].ngrams == 0) reject(counts_[0].line, "the model has no words");
  }

  /// The counts, as far as the file's size bears them out.
  std::vector<std::int64_t> expected_counts() const {
    const auto size_up_to = [&](std::int64_t bytes) { return input_.offset() + input_.available(bytes); };
    std::vector<std::int64_t> expected;
    std::int64_t total = 0;
    std::int64_t least_bytes = 0;
    for (const auto [ngrams, line] : counts_) {
      if (ngrams > kMaxNgrams - total)
        reject(line, fmt::format("the count is {}, and a model may have at most {} n-grams", ngrams, kMaxNgrams));
      total += ngrams;
      // Each field takes two bytes or more. gzip seldom packs a whole line into less, and then the tables grow.
      const std::int64_t each = lines_.is_gzipped() ? 2 : 2 * (std::ssize(expected) + 2);
      const std::int64_t room = (size_up_to(least_bytes + ngrams * each) - least_bytes) / each;
      if (room < ngrams && !lines_.is_gzipped()) {
        reject(line, fmt::format("the file has only {} bytes, too few for {} {}-grams: it is cut short, or the "
                                 "count is wrong",
                                 input_.size(), ngrams, expected.size() + 1));
      }
      expected.push_back(std::min(ngrams, room));
      least_bytes += expected.back() * each;
    }
    return expected;
  }

  bool is_heading() const { return lines_.fields()[0][0] == '\\'; }

  /// Calls `take` at each entry of a section, with its words. It stops at the next heading.
  void read_section(int length, const auto& take) {
    const auto [count, count_line] = counts_[length - 1];
    const std::string heading = fmt::format("\\{}-grams:", length);
    if (count == 0 && keyword() != heading) return;
    expect(heading);
    std::int64_t found = 0;
    for (advance(); !is_heading(); advance()) {
      const std::span fields = lines_.fields();
      if (found++ == count)
        throw Refusal(
            fmt::format("there are more {}-grams than the {} that line {} gives", length, count, count_line));
      if (std::ssize(fields) <= length || std::ssize(fields) > length + 2) {
        throw Refusal(fmt::format("expected a probability, {} and perhaps a back-off, got {}",
                                  counted(length, "word"), quote(lines_.text())));
      }
      take(fields.subspan(1, length));
    }
    if (found < count) {
      throw Refusal(
          fmt::format("the {}-grams end after {} of the {} that line {} gives", length, found, count, count_line));
    }
  }

  Weights weights_of(int length) const {
    const std::span fields = lines_.fields();
    const float probability = logarithm_in(fields[0], "probability");
    if (probability > 0)
      throw Refusal(fmt::format("the logarithm of a probability cannot be positive, as {} is", quote(fields[0])));
    return {probability, std::ssize(fields) > length + 1 ? logarithm_in(fields.back(), "back-off") : 0};
  }

  void read_words(TableBuilder& builder) {
    read_section(1, [&](std::span<const std::string_view> words) {
      const Mark* mark = mark_of(words[0]);
      // A popular recipe for pyctcdecode adds a second </s>, and KenLM then takes the first.
      if (!builder.add_word(mark != nullptr ? mark->word : words[0], weights_of(1)) && mark == nullptr)
        throw Refusal(fmt::format("{} is listed above, with other numbers", quote(words[0])));
    });
    for (const Mark& mark : kMarks) builder.add_word(mark.word, {.probability = mark.probability});
  }

  /// N-grams that have been read, but not yet added.
  struct Batch {
    std::string text;  ///< The words, of which the reader keeps only one line's.
    std::vector<std::pair<std::size_t, std::size_t>> places;  ///< Each word's offset and size.
    std::vector<Weights> weights;
    std::vector<std::int64_t> lines;
  };

  void add_batch(TableBuilder& builder, int length, Batch& batch) const {
    std::vector<std::string_view> words(batch.places.size());
    for (std::size_t i = 0; i < words.size(); ++i)
      words[i] = {&batch.text[batch.places[i].first], batch.places[i].second};
    std::vector<std::int32_t> indices(words.size());
    builder.vocabulary().find_all(words, indices);
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (indices[i] != Vocabulary::kAbsent) continue;
      const Mark* mark = mark_of(words[i]);
      if (mark == nullptr)
        reject(batch.lines[i / length], fmt::format("the word {} is not among the 1-grams", quote(words[i])));
      indices[i] = builder.vocabulary().find(mark->word);
    }
    if (const std::size_t added = builder.add_ngrams(length, indices, batch.weights); added < batch.lines.size())
      reject(batch.lines[added], fmt::format("this {}-gram is listed above, with other numbers", length));
    batch.text.clear();
    batch.places.clear();
    batch.weights.clear();
    batch.lines.clear();
  }

  void read_ngrams(TableBuilder& builder, int length) {
    Batch batch;
    read_section(length, [&](std::span<const std::string_view> words) {
      for (const std::string_view word : words)
        batch.places.emplace_back(batch.text.size() + (word.data() - words[0].data()), word.size());
      batch.text += std::string_view(words[0].begin(), words.back().end());
      batch.weights.push_back(weights_of(length));
      batch.lines.push_back(lines_.number());
      if (batch.lines.size() == TableBuilder::kBatch) add_batch(builder, length, batch);
    });
    add_batch(builder, length, batch);
  }

  InputFile& input_;
  LineReader lines_;
  std::vector<Count> counts_;
};

}  // namespace

NgramTables read_arpa(InputFile& input) try { return ArpaReader(input).read(); } catch (const Refusal& refusal) {
  input.reject(refusal.what());  // From before the first line.
}

}  // namespace ndrt::detail
