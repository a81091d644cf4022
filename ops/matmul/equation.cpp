#include "ops/matmul/equation.h"

#include <algorithm>

#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

/// The labels of the axes under an ellipsis, which are aligned at their end, as they broadcast.
constexpr std::string_view kUnnamed = "0123456789:;<=>?";
static_assert(kUnnamed.size() == kMaxRank);

/// The subscripts of one operand, or of the output.
struct Subscripts {
  explicit Subscripts(std::string_view text) : ellipsis(text.find("...")), letters(text) {
    if (has_ellipsis()) letters.erase(ellipsis, 3);
    if (!std::ranges::all_of(letters, [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }))
      fail(ErrorKind::value, "expected letters and at most one '...' as subscripts, got '{}'", text);
  }

  bool has_ellipsis() const { return ellipsis != std::string_view::npos; }
  std::string with_unnamed(std::size_t count) const {
    return std::string(letters).insert(has_ellipsis() ? ellipsis : 0, kUnnamed.substr(kUnnamed.size() - count));
  }

  std::size_t ellipsis;
  std::string letters;
};

}  // namespace

Equation::Equation(std::string_view given, std::span<const NDArray> operands) {
  std::string text(given);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view rest = std::string_view(text).substr(0, arrow);
  if (const auto count = std::ranges::count(rest, ',') + 1; count != std::ssize(operands))
    fail(ErrorKind::value, "'{}' has subscripts for {} operands, got {}", given, count, operands.size());

  std::size_t unnamed = 0;
  std::string all_letters;
  for (const NDArray& operand : operands) {
    const std::string_view own = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(own.size() + 1, rest.size()));
    const Subscripts subscripts(own);
    const std::int64_t others = operand.ndim() - std::ssize(subscripts.letters);
    if (others < 0 || (others > 0 && !subscripts.has_ellipsis()))
      fail(ErrorKind::value, "'{}' does not fit operand {}, of shape {}", own, inputs.size(), operand.shape());
    inputs.push_back(subscripts.with_unnamed(others));
    unnamed = std::max<std::size_t>(unnamed, others);
    all_letters += subscripts.letters;
  }
  read_extents(operands);

  // Without an arrow, the output has the letters that come once, in alphabetical order.
  std::string implicit = "...";
  for (char letter = 'A'; arrow == std::string::npos && letter <= 'z'; ++letter) {
    if (std::ranges::count(all_letters, letter) == 1) implicit += letter;
  }
  const Subscripts result(arrow == std::string::npos ? implicit : text.substr(arrow + 2));
  if (unnamed > 0 && !result.has_ellipsis())
    fail(ErrorKind::value, "the output of '{}' needs '...' for the axes that the operands' stands for", given);
  for (const char letter : result.letters) {
    if (!has_label(all_letters, letter))
      fail(ErrorKind::value, "no operand has the output's subscript '{}'", letter);
    if (std::ranges::count(result.letters, letter) > 1)
      fail(ErrorKind::value, "the output has the subscript '{}' more than once", letter);
  }
  output = result.with_unnamed(unnamed);
}

void Equation::read_extents(std::span<const NDArray> operands) {
  std::ranges::fill(extents_, 1);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Shape& own = operands[i].shape();
    for (std::size_t axis = 0; axis < own.size(); ++axis) {
      const char label = inputs[i][axis];
      if (own[inputs[i].find(label)] != own[axis])
        fail(ErrorKind::value, "the axes '{}' of operand {}, of shape {}, differ in extent", label, i, own);
      if (own[axis] == 1) continue;
      if (extent(label) != 1 && extent(label) != own[axis]) {
        fail(ErrorKind::value, "operand {}, of shape {}, has extent {} for '{}', where an earlier one has {}", i,
             own, own[axis], has_label(kUnnamed, label) ? "..." : std::string(1, label), extent(label));
      }
      extents_[static_cast<unsigned char>(label)] = own[axis];
    }
  }
}

Shape Equation::shape(std::string_view labels) const {
  Shape extents;
  for (const char label : labels) extents.push_back(extent(label));
  return extents;
}

}  // namespace ndrt::detail
