// A libFuzzer target for symbol files. Any file is read, cut, evaluated on placeholders and written again, or is
// refused in words that are safe to print.

#include <ndrt/graph/symbol.h>

#include <cstdlib>
#include <iostream>

#include "params/internal/text.h"

namespace {

using namespace ndrt;

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << what << '\n';
  std::abort();
}

void require_printable(std::string_view text) { require(detail::printable(text) == text, text); }

void check_written(const Symbol& symbol) {
  const std::string text = symbol.to_json();
  try {
    const Symbol again = Symbol::parse(text);
    require(again.to_json() == text && again.list_outputs() == symbol.list_outputs() &&
                again.list_arguments() == symbol.list_arguments() &&
                again.unsupported().empty() == symbol.unsupported().empty(),
            "the symbol that was written reads as another");
  } catch (const Error& error) {
    // A key such as lr_mult grows by four bytes.
    require(std::string_view(error.what()).ends_with("bytes in a name"), error.what());
  }
}

void check(const Symbol& symbol) {
  constexpr std::size_t kMostOutputs = 10'000;  // More only take longer.
  if (symbol.internals().heads().size() > kMostOutputs) return;
  for (const std::string& line : symbol.unsupported()) require_printable(line);
  const Symbol bare = symbol.for_inference();
  check_written(symbol);
  check_written(bare);
  // The variables' shapes come from the file.
  const PlaceholderScope nothing_runs;
  require(bare.evaluate({}, {}, true).size() == bare.heads().size(), "an output is missing");
  symbol.select(symbol.list_outputs()).evaluate({}, {}, true);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::optional<Symbol> symbol;
  try {
    symbol = Symbol::parse({reinterpret_cast<const char*>(data), size});
    check(*symbol);
  } catch (const Error& error) {
    require(symbol || error.kind() == ErrorKind::format, error.what());
    require_printable(error.what());
  }
  return 0;
}
