#include "ops/internal/statistics.h"

#include <ndrt/ops/elementwise.h>

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/reduce/deviations.h"
#include "runtime/internal/copy.h"

namespace ndrt::detail {
namespace {

constexpr std::int64_t kFigures = sizeof(Statistics) / sizeof(double);

void infer_statistics(Inference& call) {
  if (!is_floating(call.input(0).dtype())) call.convert(0, DType::float64);
  call.output({kFigures}, DType::float64);
  call.workspace(reduction_workspace(call.input(0).size(), sizeof(Moments)));
}

constexpr OpDef kStatistics = {
    .name = "statistics",
    .inputs = {{.name = "data"}},
    .infer = infer_statistics,
    .cpu = run_describe<OnCpu>,
    .gpu = NDRT_IF_CUDA(run_describe_on_gpu),
    .constant = true,
};

Statistics describe(const NDArray& array) {
  const NDArray figures = call_op(kStatistics, {array});
  Statistics statistics{};
  read_to_host(ArrayView(&statistics, DType::float64, {kFigures}), figures);
  return statistics;
}

}  // namespace

Statistics statistics_of(const NDArray& array) {
  const OwnPoolScope own_pool;
  // During exit the values are on the host, and the GPU takes no work.
  const NDArray values = cuda::has_shut_down() ? dense_on_host(array) : array.detach();
  Statistics statistics = describe(values);
  const double size = std::max(std::abs(statistics.lowest), std::abs(statistics.highest));
  if (size > 0x1p400 || (size > 0 && size < 0x1p-400)) {
    // Their squares leave the range of a double.
    const double unit = size > 1 ? 0x1p600 : 0x1p-600;
    const Statistics scaled = describe(values / unit);
    statistics.mean = scaled.mean * unit;
    statistics.deviation = scaled.deviation * unit;
  }
  return statistics;
}

}  // namespace ndrt::detail
