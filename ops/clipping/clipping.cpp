#include "ops/clipping/clipping.h"

#include <algorithm>
#include <numeric>

#include "ops/core/families.h"

namespace ndrt::detail {
namespace {

struct SumChunk {
  double* sums;

  template <class T>
  double run(const NormEntry& entry, const Chunk& chunk) const {
    // A fixed number of running sums: enough to fill the vectors, and the same for every instruction set.
    constexpr int kLanes = 32;
    double lanes[kLanes] = {};
    int done = 0;
    for (; done + kLanes <= chunk.count; done += kLanes) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += square_at<T>(entry, chunk.begin + done + lane);
    }
    for (; done < chunk.count; ++done) lanes[0] += square_at<T>(entry, chunk.begin + done);
    return std::accumulate(lanes, lanes + kLanes, 0.0);
  }

  void operator()(const NormEntry& entry, const Chunk& chunk, std::int64_t number) const {
    sums[number] = run_as(entry.dtype, *this, entry, chunk);
  }
};

void infer_global_norm(Inference& call) {
  std::int64_t chunks = 0;
  for (std::size_t i = 0; i < call.num_inputs(); ++i) chunks += ceil_div(call.input(i).size(), kChunkSize);
  call.output({}, DType::float64);
  call.set_plan(chunks);
  call.workspace(chunks * static_cast<std::int64_t>(sizeof(double)));
}

void global_norm_on_cpu(const KernelCall& call) {
  auto* const sums = reinterpret_cast<double*>(call.workspace().data());
  for_each_norm_table(call, 0, [&](const auto& table) { for_each_chunk_on_cpu(table, SumChunk{sums}); });
  *call.output().data<double>() = std::sqrt(std::accumulate(sums, sums + call.plan(), 0.0));
}

constexpr OpDef kGlobalNorm = {
    .name = "global_norm",
    .inputs = {{.name = "arrays", .variadic = true, .dense = true}},
    .infer = infer_global_norm,
    .cpu = global_norm_on_cpu,
    .gpu = NDRT_IF_CUDA(global_norm_on_gpu),
    .constant = true,
    .error_name = "clip_global_norm",
};

void limit_norm_on_cpu(const KernelCall& call) {
  for_each_norm_table(call, 1, [&](const auto& table) { for_each_chunk_on_cpu(table, LimitChunk(call)); });
}

constexpr OpDef kLimitNorm = {
    .name = "limit_norm",
    .inputs = {{.name = "norm"}, {.name = "arrays", .variadic = true, .mutated = true, .dense = true}},
    .options = describe_options<NormLimit>(),
    .infer = [](Inference&) {},
    .cpu = limit_norm_on_cpu,
    .gpu = NDRT_IF_CUDA(limit_norm_on_gpu),
    .constant = true,
    .error_name = "clip_global_norm",
};

}  // namespace

NDArray global_norm(Arrays arrays) { return call_op(kGlobalNorm, arrays); }

void limit_norm(Arrays arrays, const NDArray& norm, double max_norm) {
  std::vector<NDArray> inputs(arrays.size() + 1);
  inputs[0] = norm;
  std::ranges::copy(arrays, inputs.begin() + 1);
  call_op(kLimitNorm, inputs, NormLimit{max_norm});
}

}  // namespace ndrt::detail
