#include "ops/moments/normalize_backward.h"

#include <ndrt/ops/creation.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/engine/rows/rows_cpu.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"

namespace ndrt::detail {
namespace {

/// The CPU takes this many elements through the data's gradient, and then finds them in the cache for the others.
constexpr std::int64_t kGroupElements = 16384;

std::int64_t rows_per_group(const RowShape& rows) {
  return std::clamp<std::int64_t>(kGroupElements / rows.length, 4, 128);
}

/// Adds the terms of some rows to the sums for each position.
template <class Real>
void add_affine_terms(const RowJob& group, const AffineGradients<Real>& affine, double* gamma_sums,
                      double* beta_sums) {
  vectorized_for<Real>([=, rows = group.shape.outer, length = group.shape.length,
                        x = reinterpret_cast<const Real*>(group.in[0]),
                        given = reinterpret_cast<const Real*>(group.in[1]), saved = affine.saved] {
    // Few enough rows that float32 sums them well, and that their lines do not push each other out of the cache.
    constexpr std::int64_t kAtOnce = 4;
    for (std::int64_t first = 0; first < rows; first += kAtOnce) {
      Standardizer<Real> standardizers[kAtOnce];
      std::int64_t starts[kAtOnce];
      for (std::int64_t k = 0; k < kAtOnce; ++k) {
        standardizers[k] = saved[smaller(first + k, rows - 1)];
        starts[k] = smaller(first + k, rows - 1) * length;
      }
      const auto present = static_cast<int>(rows - first);
      const auto add = [&](std::int64_t i, int, auto is_new) {
        Real along_z = 0;
        Real total = 0;
        const auto add_row = [&](int k) {
          const Real term = given[starts[k] + i];
          along_z += math::select(k < present, term * standardizers[k](x[starts[k] + i]), Real{0});
          total += math::select(k < present, term, Real{0});
        };
        add_row(0), add_row(1), add_row(2), add_row(3);
        gamma_sums[i] += math::select(is_new, along_z, Real{0});
        beta_sums[i] += math::select(is_new, total, Real{0});
      };
      in_windows(length, [](std::int64_t) {}, add);
    }
  });
}

struct FusedSums {
  FusedSums(Workspace& workspace, std::int64_t parts, std::int64_t length)
      : sums(workspace.take<double>(parts, 2, length)) {}

  double* sums;
};

/// The parts depend on the shape alone, so that the sums do not depend on the number of threads.
template <class Real>
void backward_in_groups(const RowJob& job, const NormalizeGradient<Real>& gradient,
                        const AffineGradients<Real>& affine) {
  const std::int64_t length = job.shape.length;
  const std::int64_t parts = fused_affine_parts(cpu(), job.shape, job.dtype);
  const std::int64_t step = rows_per_group(job.shape);
  const std::int64_t groups = ceil_div(job.shape.outer, step);
  Workspace workspace(job.workspace);
  double* const sums = FusedSums(workspace, parts, length).sums;
  parallel_for(parts, grain_for(4 * job.shape.size() / parts), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = begin; part < end; ++part) {
      double* own = sums + part * 2 * length;
      std::fill_n(own, 2 * length, 0.0);
      for (std::int64_t index = part * groups / parts; index < (part + 1) * groups / parts; ++index) {
        const std::int64_t first = index * step;
        RowJob group = job;
        group.shape.outer = std::min(step, job.shape.outer - first);
        for (std::byte** array : {&group.in[0], &group.in[1], &group.out})
          *array += first * length * std::int64_t{sizeof(Real)};
        NormalizeGradient<Real> from_first = gradient;
        from_first.saved += first;
        RowsOnCpu::run(group, from_first);
        add_affine_terms<Real>(group, {{}, from_first.saved}, own, own + length);
      }
    }
  });
  parallel_for(2 * length, grain_for(parts), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = 1; part < parts; ++part) {
      for (std::int64_t i = begin; i < end; ++i) sums[i] += sums[part * 2 * length + i];
    }
  });
  for (std::int64_t i = 0; i < length; ++i)
    affine.save(i, {}, {static_cast<Real>(sums[i]), static_cast<Real>(sums[length + i])});
}

void normalize_backward_on_cpu(const KernelCall& call) {
  run_normalize_backward<RowsOnCpu>(call, [](const RowJob& job, const auto& gradient, const auto& affine) {
    backward_in_groups(job, gradient, affine);
    return true;
  });
}

void infer_normalize_backward(Inference& call) {
  const auto& options = call.options<NormalizeBackwardOptions>();
  const RowShape& rows = options.rows;
  const DType dtype = call.input(kBackwardData).dtype();
  call.convert(kBackwardGiven, dtype);
  prepare_affine_parameter(call, kBackwardGamma, options.affine);
  call.output(call.input(kBackwardData).shape(), dtype);
  std::int64_t bytes = row_workspace<NormalizeGradient>(call.context(), rows, dtype);
  if (options.affine_grads && options.affine == Affine::per_row) {
    const std::int64_t entries = call.has_input(kBackwardGamma) ? call.input(kBackwardGamma).size() : rows.rows();
    const Shape sums = entries == rows.rows() ? Shape{entries} : Shape{rows.rows() / entries, entries};
    for (int k = 0; k < 2; ++k) call.output(sums, widened(dtype));
  } else if (options.affine_grads) {
    for (int k = 0; k < 2; ++k) call.output({rows.length}, *options.affine_grads == dtype ? dtype : widened(dtype));
    const std::int64_t parts = fused_affine_parts(call.context(), rows, dtype);
    const std::int64_t fused =
        call.context().is_gpu() ? Workspace::bytes_for<RowPartials<AffineGradients<float>>>(rows.length, parts + 1)
                                : Workspace::bytes_for<FusedSums>(parts, rows.length);
    bytes =
        std::max({bytes, fused,
                  row_workspace<AffineGradients>(call.context(), AffineGradients<float>::rows_for(rows), dtype)});
  }
  call.workspace(bytes);
}

constexpr OpDef kNormalizeBackward = {
    .name = "normalize_backward",
    .inputs = {{.name = "data", .dense = true},
               {.name = "output_grad", .dense = true},
               {.name = "saved"},
               {.name = "gamma", .optional = true}},
    .options = describe_options<NormalizeBackwardOptions>(),
    .infer = infer_normalize_backward,
    .cpu = normalize_backward_on_cpu,
    .gpu = NDRT_IF_CUDA(normalize_backward_on_gpu),
    .constant = true,
    .dense_outputs = true,
};

}  // namespace

std::int64_t fused_affine_parts(Context context, const RowShape& rows, DType dtype) {
  if (rows.inner != 1) return 0;
  if (context.is_gpu()) {
    const std::int64_t blocks = ceil_div(rows.length, kMostHeldLanes * kFusedPerThread);
    // With a few long rows, the partial sums would be as large as the data.
    if (dtype == DType::float64 || rows.length < 64 || blocks > kMostClusterBlocks ||
        (blocks > 1 && rows.outer < 64))
      return 0;
    // Enough for the largest GPUs, and for a few waves of clusters.
    return std::clamp<std::int64_t>(rows.outer, 8, blocks > 1 ? 64 : 256);
  }
  if (dtype != widened(dtype) || !is_vectorised_along(rows) || rows.length > 2 * kGroupElements) return 0;
  return std::clamp<std::int64_t>(rows.outer / std::max<std::int64_t>(rows_per_group(rows), 16), 1, 32);
}

void normalize_gradient(Backward& call, const NormalizeOptions& forward) {
  NormalizeBackwardOptions options{forward};
  const RowShape rows = options.rows;
  if (rows.size() == 0) {
    for (const std::size_t input : {0, 1, 2}) {
      if (call.needs_grad(input))
        call.set_grad(input, zeros(call.input_shape(input), call.output_grad().context(), call.input_dtype(input)));
    }
    return;
  }
  if (call.needs_grad(1) || call.needs_grad(2))
    options.affine_grads =
        call.has_input(1) && call.input_dtype(1) == call.input_dtype(2) ? call.input_dtype(1) : DType::float64;
  // Summed as they lie, a few positions of each slab would leave a part to merge, so the rows are made dense.
  const bool turns =
      options.affine_grads && options.affine == Affine::per_position && rows.inner > 1 && rows.inner < 64;
  if (turns) options.rows = {.outer = rows.rows(), .length = rows.length};
  const auto laid_out = [&](const NDArray& x) {
    return turns ? swapaxes(reshape_exactly(x, {rows.outer, rows.length, rows.inner}), 1, 2) : x;
  };
  const std::vector<NDArray> grads = call_op_all(kNormalizeBackward,
                                                 {laid_out(call.input(0)), laid_out(call.output_grad()),
                                                  call.output(1), call.has_input(1) ? call.input(1) : NDArray()},
                                                 options);
  call.set_grad(0, turns ? reshape_exactly(swapaxes(grads[0], 1, 2), call.input_shape(0)) : grads[0]);
  for (std::size_t input = 1; input < grads.size(); ++input) call.set_grad(input, grads[input]);
}

}  // namespace ndrt::detail
