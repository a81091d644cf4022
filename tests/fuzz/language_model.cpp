// A libFuzzer target for language models. Any file gives finite scores and states that exist, or is refused as
// damaged in words that are safe to print. So does the saved form of a model, with some of its bytes changed.

#include <cmath>
#include <cstdlib>
#include <iostream>

#include "decoding/language_model/tables.h"
#include "tests/support/files.h"

namespace {

using namespace ndrt;
using namespace ndrt::detail;

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << what << '\n';
  std::abort();
}

std::optional<NgramTables> read_or_refuse(std::string_view bytes) try {
  return read_tables(InputFile(std::as_bytes(std::span(bytes)), nullptr));
} catch (const Error& error) {
  require(error.kind() == ErrorKind::format && printable(error.what()) == error.what(), error.what());
  return std::nullopt;
}

void check_scores(const NgramTables& tables) {
  constexpr std::int32_t kEnough = 32;
  const NgramView view = tables.view();
  for (std::int32_t word = 0; word < std::min(tables.vocabulary.size(), kEnough); ++word) {
    require(tables.vocabulary.find(tables.vocabulary[word]) == word, "a word is not found");
    for (NgramState state = 0; state < std::min<std::int64_t>(tables.backoffs.size(), kEnough); ++state) {
      const NgramScore score = view.score(state, word);
      require(std::isfinite(score.log10_probability) && score.next < tables.backoffs.size(), "a score is unsound");
    }
  }
}

/// Each three bytes of `changes` are a place and its new value.
void check_saved(const NgramTables& tables, std::string_view changes) {
  static const test::TemporaryFolder folder;
  save_tables(folder / "saved", tables);
  std::string saved = test::read_bytes(folder / "saved");
  require(read_or_refuse(saved).has_value(), "a saved model is refused");
  // With its checksum, no changed file would be used.
  saved[saved.find("crc32")] = '-';
  for (; changes.size() >= 3; changes.remove_prefix(3))
    saved[(static_cast<std::uint8_t>(changes[0]) << 8 | static_cast<std::uint8_t>(changes[1])) % saved.size()] =
        changes[2];
  if (const std::optional<NgramTables> changed = read_or_refuse(saved)) check_scores(*changed);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::string_view kEnd = "\\end\\\n";
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (const std::optional<NgramTables> tables = read_or_refuse(bytes)) {
    check_scores(*tables);
    // The reader ignores what follows the end.
    if (const std::size_t end = bytes.find(kEnd); end != std::string_view::npos && !bytes.ends_with(kEnd))
      check_saved(*tables, bytes.substr(end + kEnd.size()));
  }
  return 0;
}
