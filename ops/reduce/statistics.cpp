#include "ops/reduce/statistics.h"

#include "ops/core/families.h"
#include "ops/engine/on_cpu.h"
#include "ops/reduce/moments.h"
#include "runtime/src/copy.h"

namespace ndrt::inline v1::detail {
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

}  // namespace

Statistics statistics_of(const NDArray& array) {
  // During exit the values are on the host, and the GPU takes no work.
  const NDArray figures = call_op(kStatistics, {cuda::has_shut_down() ? dense_on_host(array) : array});
  Statistics statistics{};
  read_to_host(ArrayView(&statistics, DType::float64, {kFigures}), figures);
  return statistics;
}

}  // namespace ndrt::inline v1::detail
