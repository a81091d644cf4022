// einsum, as products of two operands at a time. Each is one batched GEMM, on views wherever strides allow.

#include <ndrt/ops/elementwise.h>
#include <ndrt/ops/matmul.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/diagonal/diagonal_view.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "ops/matmul/equation.h"
#include "ops/matmul/product.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

/// The choice of the next pair takes time with the cube of their number.
constexpr std::size_t kMostOperands = 64;

/// Those of `labels` that are among `others`, or with `wanted` false those that are not.
std::string filtered(std::string_view labels, std::string_view others, bool wanted = true) {
  std::string kept;
  for (const char label : labels) {
    if (has_label(others, label) == wanted) kept += label;
  }
  return kept;
}

/// An array whose axes have distinct labels, and extents other than 1.
struct Term {
  /// From the outermost axis in memory to the innermost.
  std::string memory_order() const {
    std::string order = labels;
    for (std::size_t i = 1; i < order.size(); ++i) {
      for (std::size_t j = i; j > 0 && stride(order[j - 1]) < stride(order[j]); --j)
        std::swap(order[j - 1], order[j]);
    }
    return order;
  }

  std::int64_t stride(char label) const { return std::abs(view_of(array).strides()[labels.find(label)]); }

  /// With its axes in the order that they have in `order`, and then reshaped.
  NDArray arranged(std::string_view order, const Shape& shape) const {
    Axes axes;
    for (const char label : filtered(order, labels)) axes.push_back(static_cast<std::int64_t>(labels.find(label)));
    return reshape_exactly(std::ranges::is_sorted(axes) ? array : transpose(array, axes), shape);
  }

  /// Sums over the axes that are not `needed`.
  void keep_only(std::string_view needed) {
    Axes axes;
    for (int axis = 0; axis < std::ssize(labels); ++axis) {
      if (!has_label(needed, labels[axis])) axes.push_back(axis);
    }
    if (axes.empty()) return;
    array = with_dtype(sum(array, axes), array.dtype());
    labels = filtered(labels, needed);
  }

  NDArray array;
  std::string labels;
};

/// An axis of extent 1 is dropped, which also broadcasts it, and a label that repeats takes the diagonal.
Term term_of(const NDArray& operand, std::string_view labels) {
  Term term;
  Shape shape;
  for (int axis = 0; axis < operand.ndim(); ++axis) {
    if (operand.shape()[axis] == 1) continue;
    shape.push_back(operand.shape()[axis]);
    term.labels += labels[axis];
  }
  term.array = reshape_exactly(operand, shape);
  for (std::size_t axis = 0; axis < term.labels.size();) {
    const char label = term.labels[axis];
    const std::size_t again = term.labels.find(label, axis + 1);
    if (again == std::string::npos) {
      ++axis;
      continue;
    }
    term.array = main_diagonal(term.array, static_cast<std::int64_t>(axis), static_cast<std::int64_t>(again));
    term.labels.erase(again, 1).erase(axis, 1) += label;
  }
  return term;
}

class Contraction {
 public:
  Contraction(std::string_view text, Arrays operands) : equation_(text, operands) {
    DType dtype = operands[0].dtype();
    for (const NDArray& operand : operands) dtype = promote(dtype, operand.dtype());
    if (dtype == DType::bool_) dtype = DType::float32;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      Term& term = terms_.emplace_back(term_of(operands[i], equation_.inputs[i]));
      term.array = with_dtype(term.array, dtype);
    }
  }

  NDArray result() {
    for (std::size_t i = 0; i < terms_.size(); ++i) terms_[i].keep_only(needed_without(i, i));
    while (terms_.size() > 1) {
      const auto [i, j] = next_pair();
      terms_[i] = product(terms_[i], terms_[j], needed_without(i, j));
      terms_.erase(terms_.begin() + static_cast<std::ptrdiff_t>(j));
    }
    return terms_[0].arranged(equation_.output, equation_.shape(equation_.output));
  }

 private:
  /// The labels of the output, and then those of all terms but two.
  std::string needed_without(std::size_t i, std::size_t j) const {
    std::string needed = equation_.output;
    for (std::size_t k = 0; k < terms_.size(); ++k) {
      if (k != i && k != j) needed += filtered(terms_[k].labels, needed, false);
    }
    return needed;
  }

  /// As a double, since the size of a pair that is not chosen may be too large for any array.
  double size(std::string_view labels) const {
    double elements = 1;
    for (const char label : labels) elements *= static_cast<double>(equation_.extent(label));
    return elements;
  }

  /// Of the pairs that share a label, the one whose product frees the most memory, and then has the least work.
  std::pair<std::size_t, std::size_t> next_pair() const {
    std::pair<std::size_t, std::size_t> best{0, 1};
    std::optional<std::tuple<bool, double, double>> least;
    for (std::size_t j = 1; terms_.size() > 2 && j < terms_.size(); ++j) {
      for (std::size_t i = 0; i < j; ++i) {
        const std::string& a = terms_[i].labels;
        const std::string& b = terms_[j].labels;
        const std::string all = a + filtered(b, a, false);
        const std::tuple cost{all.size() == a.size() + b.size(),
                              size(filtered(all, needed_without(i, j))) - size(a) - size(b), size(all)};
        if (least && !(cost < *least)) continue;
        least = cost;
        best = {i, j};
      }
    }
    return best;
  }

  /// Each label of the two is in both, or is needed. The result follows the order of `needed` where that is free.
  Term product(const Term& a, const Term& b, const std::string& needed) const {
    const std::string kept = filtered(needed, a.labels + b.labels);
    const std::string shared = filtered(a.labels, b.labels);
    const bool is_elementwise =
        shared.size() == std::min(a.labels.size(), b.labels.size()) && filtered(shared, needed, false).empty();
    if (is_elementwise) return {spread(a, kept) * spread(b, kept), kept};
    // The columns of the result come from `b`.
    const std::string free = filtered(kept, shared, false);
    if (!free.empty() && has_label(a.labels, free.back())) return product(b, a, needed);

    const std::string batch = filtered(kept, shared);
    const std::string summed =
        filtered((a.array.size() >= b.array.size() ? a : b).memory_order(), filtered(shared, needed, false));
    const std::string rows = filtered(a.memory_order(), free);
    const std::string columns = filtered(b.memory_order(), free);
    // The innermost axis stays last, so that a copy, if one is needed, and the gradient transpose nothing.
    const DotOptions turns{has_label(rows, a.memory_order().back()), has_label(summed, b.memory_order().back())};
    const NDArray lhs = turns.transpose_a ? matrices(a, batch, summed, rows) : matrices(a, batch, rows, summed);
    const NDArray rhs =
        turns.transpose_b ? matrices(b, batch, columns, summed) : matrices(b, batch, summed, columns);
    const std::string labels = batch + rows + columns;
    return {reshape_exactly(matrix_product(lhs, rhs, turns), equation_.shape(labels)), labels};
  }

  /// With extent 1 for the labels that the term lacks.
  NDArray spread(const Term& term, std::string_view labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(has_label(term.labels, label) ? equation_.extent(label) : 1);
    return term.arranged(labels, shape);
  }

  NDArray matrices(const Term& term, const std::string& batch, const std::string& rows,
                   const std::string& columns) const {
    Shape shape = equation_.shape(batch);
    // A GPU wants one batch axis. If that takes a copy, the gradient can use this one too.
    if (shape.size() > 1 && term.array.context().is_gpu()) shape = {checked_size(shape)};
    shape.push_back(checked_size(equation_.shape(rows)));
    shape.push_back(checked_size(equation_.shape(columns)));
    return term.arranged(batch + rows + columns, shape);
  }

  Equation equation_;
  std::vector<Term> terms_;
};

std::vector<NDArray> contract(const Forward& call) {
  if (call.num_inputs() > kMostOperands)
    fail(ErrorKind::value, "expected at most {} operands, got {}", kMostOperands, call.num_inputs());
  const NDArray result = Contraction(call.options<std::string>(), call.inputs()).result();
  const bool is_view = &storage_of(result) == &storage_of(call.input(0));
  return {is_view || !result.is_dense() ? result.copy() : result};
}

constexpr OpDef kEinsum = {
    .name = "einsum",
    .doc = "Sums of products, as NumPy's einsum. In Python the subscripts come first.",
    .inputs = {{.name = "operands", .variadic = true}},
    .options = one_required_option<std::string>("subscripts", "The equation, such as 'bqd,bkd->bqk'."),
    .forward = contract,
};

}  // namespace

OpList einsum_ops() { return {&kEinsum}; }

}  // namespace detail

NDArray einsum(std::string_view equation, const std::vector<NDArray>& operands) {
  return call_op(detail::kEinsum, operands, std::string(equation));
}

}  // namespace ndrt
