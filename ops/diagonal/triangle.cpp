#include "ops/diagonal/triangle.h"

#include <ndrt/ops/diagonal.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <cstring>

#include "ops/core/families.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/host_copy.h"

namespace ndrt {
namespace detail {
namespace {

/// Rows from `begin` up to `end`, counted through all the matrices. Whole rows on one side are moved together.
void keep_in_rows(const Triangle& triangle, const std::byte* in, std::byte* out, std::int64_t width,
                  std::int64_t begin, std::int64_t end) {
  const auto move = [&](std::int64_t first, std::int64_t count, bool is_left) {
    if (count == 0) return;
    if (is_left == triangle.keeps_left) return copy_bytes(out + first * width, in + first * width, count * width);
    std::memset(out + first * width, 0, count * width);
  };
  const auto [rows, columns, first_cut, keeps_left] = triangle;
  for (std::int64_t line = begin, row = begin % rows; line < end;) {
    const std::int64_t cut = triangle.cut(row);
    const std::int64_t alike = cut == columns ? rows - row : cut == 0 ? std::min(1 - first_cut, rows) - row : 1;
    const std::int64_t count = std::min(alike, end - line);
    move(line * columns, count * cut, true);
    move(line * columns + cut, count * (columns - cut), false);
    line += count;
    row = row + count == rows ? 0 : row + count;
  }
}

void keep_triangle(const KernelCall& call, bool is_lower) {
  const ArrayView& out = call.output();
  if (out.size() == 0) return;
  const std::int64_t rows = out.shape()[-2];
  const std::int64_t columns = out.shape()[-1];
  const std::int64_t k = std::clamp(call.options<std::int64_t>(), -rows, columns);
  const Triangle triangle{rows, columns, is_lower ? k + 1 : k, is_lower};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return keep_triangle_on_gpu(call, triangle);
#endif
  parallel_for(out.size() / columns, grain_for(columns), [&](std::int64_t begin, std::int64_t end) {
    keep_in_rows(triangle, address(call.input(0)), address(out), itemsize(out.dtype()), begin, end);
  });
}

void infer_triangle(Inference& call) {
  const ArrayView& x = call.input(0);
  if (x.ndim() < 2) fail(ErrorKind::value, "expected matrices, got shape {}", x.shape());
  call.output(x.shape(), x.dtype());
}

template <bool IsLower>
constexpr OpDef triangle_op(OpDef op) {
  op.inputs = {{.name = "data", .dense = true}};
  op.options = one_option<std::int64_t>("k", "The last diagonal that is kept, counted up from the main one.");
  op.infer = infer_triangle;
  op.cpu = op.gpu = [](const KernelCall& call) { keep_triangle(call, IsLower); };
  op.gradient = [](Backward& call) {
    call.set_grad(0, (IsLower ? tril : triu)(call.output_grad(), call.options<std::int64_t>()));
  };
  op.dense_outputs = true;
  return op;
}

constexpr OpDef kTril =
    triangle_op<true>({.name = "tril", .doc = "A copy with zeros above a diagonal of the last two axes."});
constexpr OpDef kTriu =
    triangle_op<false>({.name = "triu", .doc = "A copy with zeros below a diagonal of the last two axes."});

}  // namespace

OpList triangle_ops() { return {&kTril, &kTriu}; }

}  // namespace detail

NDArray tril(const NDArray& x, std::int64_t k) { return call_op(detail::kTril, {x}, k); }
NDArray triu(const NDArray& x, std::int64_t k) { return call_op(detail::kTriu, {x}, k); }

}  // namespace ndrt
