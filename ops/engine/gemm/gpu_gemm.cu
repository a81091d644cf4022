// Chooses how the GPU computes a product.

#include <algorithm>

#include "ops/copy/cast.h"
#include "ops/engine/gemm/gpu_kernels.h"
#include "ops/engine/workspace.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail {
namespace {

double count_results(const Gemm& gemm) {
  return static_cast<double>(gemm.batch) * static_cast<double>(gemm.c.rows) * static_cast<double>(gemm.c.columns);
}

/// A tiny product counts too, since asking cuBLAS takes the host longer than our launch does.
bool has_short_sums(const Gemm& gemm) {
  const std::int64_t terms = gemm.a.columns;
  const double results = count_results(gemm);
  if (!is_floating(gemm.dtype) || results >= 0x1p31) return false;
  if (terms == 1 && gemm.batch > 1) return true;
  return (terms <= kShortSide && std::min(gemm.c.rows, gemm.c.columns) <= kShortSide) ||
         (terms <= 64 && results * static_cast<double>(terms) <= 0x1p22);
}

bool has_long_sums(const Gemm& gemm) {
  return is_floating(gemm.dtype) && std::max(gemm.c.rows, gemm.c.columns) <= kShortSide && gemm.a.columns >= 4096 &&
         gemm.batch <= kMostParts;
}

ArrayView as_view(const Gemm& gemm, const Matrices& m) {
  return {m.data,
          gemm.dtype,
          {m.batch_stride == 0 ? 1 : gemm.batch, m.rows, m.columns},
          {m.batch_stride, m.row_stride, m.column_stride}};
}

Matrices bias_of(const Gemm& gemm) {
  return {const_cast<void*>(gemm.bias), 1, gemm.c.columns, gemm.c.columns, 1, 0};
}

/// Hopper's fast kernels for half types need every row to start at a multiple of 16 bytes, and the others take
/// three times as long. So a large product copies its operands to such rows, and its result from them.
struct Aligned {
  static constexpr std::int64_t kElements = 8;
  static constexpr std::int64_t kMostBytes = 256 << 20;

  static bool is_worthwhile(const Gemm& gemm) {
    return (gemm.dtype == DType::float16 || gemm.dtype == DType::bfloat16) &&
           std::min({gemm.c.rows, gemm.c.columns, gemm.a.columns}) >= 256 &&
           count_results(gemm) * static_cast<double>(gemm.a.columns) >= 0x1p30;
  }

  Aligned(Workspace& workspace, const Gemm& given) : gemm(given) {
    // The extents along which an operand is dense count too.
    const auto is_by_rows = [](const Matrices& m) { return m.column_stride == 1; };
    if (!is_by_rows(given.a)) gemm.c.rows = gemm.a.rows = round_up(given.a.rows, kElements);
    if (is_by_rows(given.a) || !is_by_rows(given.b))
      gemm.a.columns = gemm.b.rows = round_up(given.b.rows, kElements);
    gemm.c.columns = gemm.b.columns = round_up(given.c.columns, kElements);
    const auto place = [&](Matrices& m, const Matrices& before) {
      const bool by_rows = is_by_rows(m);
      std::int64_t& stride = by_rows ? m.row_stride : m.column_stride;
      if (stride % kElements == 0 && m.rows == before.rows && m.columns == before.columns) return;
      stride = round_up(by_rows ? m.columns : m.rows, 8 * kElements);
      (by_rows ? m.column_stride : m.row_stride) = 1;
      const std::int64_t size = stride * (by_rows ? m.rows : m.columns);
      m.data = workspace.take<std::uint16_t>(m.batch_stride == 0 ? 1 : given.batch, size);
      if (m.batch_stride != 0) m.batch_stride = size;
    };
    place(gemm.a, given.a);
    place(gemm.b, given.b);
    place(gemm.c, given.c);
    if (gemm.c.columns == given.c.columns) return;
    void* const bias = workspace.take<std::uint16_t>(gemm.c.columns);
    if (given.bias != nullptr) gemm.bias = bias;
  }

  Gemm gemm;
};

/// Cuts the batch if there is one, or else the longer side of the result.
std::pair<Gemm, Gemm> halves_of(const Gemm& gemm) {
  Gemm first = gemm;
  Gemm second = gemm;
  const auto skip = [&](Matrices& m, std::int64_t elements) {
    m.data = static_cast<std::byte*>(m.data) + elements * itemsize(gemm.dtype);
  };
  if (gemm.batch > 1) {
    first.batch = gemm.batch / 2;
    second.batch -= first.batch;
    for (Matrices* m : {&second.a, &second.b, &second.c}) skip(*m, first.batch * m->batch_stride);
  } else if (gemm.c.rows >= gemm.c.columns) {
    first.c.rows = first.a.rows = round_up(gemm.c.rows / 2, Aligned::kElements);
    second.c.rows = second.a.rows -= first.c.rows;
    for (Matrices* m : {&second.a, &second.c}) skip(*m, first.c.rows * m->row_stride);
  } else {
    first.c.columns = first.b.columns = round_up(gemm.c.columns / 2, Aligned::kElements);
    second.c.columns = second.b.columns -= first.c.columns;
    for (Matrices* m : {&second.b, &second.c}) skip(*m, first.c.columns * m->column_stride);
    if (gemm.bias != nullptr)
      second.bias = static_cast<const std::byte*>(gemm.bias) + first.c.columns * itemsize(gemm.dtype);
  }
  return {first, second};
}

void multiply_as_it_is(const KernelCall& call, const Gemm& gemm, std::span<std::byte> workspace) {
  if (!gemm_with_cublas(call, gemm, workspace)) plain_gemm_on_gpu(call.stream(), gemm);
}

void multiply_aligned(const KernelCall& call, const Gemm& gemm, std::span<std::byte> workspace) {
  const std::span<std::byte> for_cublas = workspace.first(kCublasWorkspace);
  const std::span<std::byte> for_copies = workspace.subspan(kCublasWorkspace);
  if (!Aligned::is_worthwhile(gemm)) return multiply_as_it_is(call, gemm, for_cublas);
  if (Workspace::bytes_for<Aligned>(gemm) > std::ssize(for_copies)) {
    const auto [first, second] = halves_of(gemm);
    multiply_aligned(call, first, workspace);
    return multiply_aligned(call, second, workspace);
  }
  Workspace memory(for_copies);
  const Gemm aligned = Aligned(memory, gemm).gemm;
  const auto part_of = [&](Matrices m, std::int64_t row, std::int64_t column, std::int64_t rows,
                           std::int64_t columns) {
    m.data = &m.at<std::uint16_t>(0, row, column);
    m.rows = rows;
    m.columns = columns;
    return as_view(gemm, m);
  };
  const auto pad = [&](const Matrices& to, const Matrices& from) {
    if (to.data == from.data) return;
    copy_converted(call, part_of(to, 0, 0, from.rows, from.columns), as_view(gemm, from));
    const Operand zero(0);
    if (to.rows > from.rows)
      copy_converted(call, part_of(to, from.rows, 0, to.rows - from.rows, to.columns), view_of(zero));
    if (to.columns > from.columns)
      copy_converted(call, part_of(to, 0, from.columns, from.rows, to.columns - from.columns), view_of(zero));
  };
  pad(aligned.a, gemm.a);
  pad(aligned.b, gemm.b);
  pad(bias_of(aligned), bias_of(gemm));
  multiply_as_it_is(call, aligned, for_cublas);
  if (aligned.c.data != gemm.c.data)
    copy_converted(call, as_view(gemm, gemm.c), part_of(aligned.c, 0, 0, gemm.c.rows, gemm.c.columns));
}

}  // namespace

void write_bias_on_gpu(const KernelCall& call, const Gemm& gemm) {
  if (count_results(gemm) > 0x1p20)
    return copy_converted(call, as_view(gemm, gemm.c), as_view(gemm, bias_of(gemm)));
  // A product without terms is the cheapest to launch.
  Gemm bias_alone = gemm;
  bias_alone.a.columns = bias_alone.b.rows = 0;
  short_sums_on_gpu(call.stream(), bias_alone);
}

std::int64_t gemm_workspace_on_gpu(const Gemm& gemm) {
  if (has_short_sums(gemm) || !is_floating(gemm.dtype)) return 0;
  return kCublasWorkspace +
         (Aligned::is_worthwhile(gemm) ? std::min(Workspace::bytes_for<Aligned>(gemm), Aligned::kMostBytes) : 0);
}

void gemm_on_gpu(const KernelCall& call, const Gemm& gemm, std::span<std::byte> workspace) {
  if (has_short_sums(gemm)) return short_sums_on_gpu(call.stream(), gemm);
  if (has_long_sums(gemm)) return long_sums_on_gpu(call.stream(), gemm, workspace);
  std::ssize(workspace) > kCublasWorkspace ? multiply_aligned(call, gemm, workspace)
                                           : multiply_as_it_is(call, gemm, workspace);
}

}  // namespace ndrt::detail
