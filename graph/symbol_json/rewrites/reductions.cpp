// Reductions, sorts and products.

#include <ndrt/ops/matmul.h>
#include <ndrt/ops/reduce.h>

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {
namespace {

/// Without axes it covers them all, whatever `exclude` says.
NDArray reduce(const Call& call, const NDArray& x) {
  const Attrs all = call.shape("axis").empty() ? Attrs{{"exclude", false}} : Attrs();
  return with_dtype(call.pass_all({x}, all)[0], call.dtype("out_dtype", x.dtype()));
}

NDArray reduce(const Call& call) { return reduce(call, call[0]); }

/// Positions have the dtype of the data, unless that is a half type, which could not hold them.
NDArray position(const Call& call) { return call.pass().astype(widened(call[0].dtype())); }

NDArray argmax_channel(const Call& call) { return argmax(call[0], 1).astype(widened(call[0].dtype())); }

Results moments(const Call& call) {
  const Shape axes = call.shape("axes");
  return {mean(call[0], axes, {call.flag("keepdims")}), var(call[0], axes, {call.flag("keepdims")})};
}

NDArray running_sum(const Call& call) {
  const DType dtype = call.dtype("dtype", call[0].dtype());
  return with_dtype(call.pass_all({with_dtype(call[0], dtype)})[0], dtype);
}

Results top_k(const Call& call) {
  Results results = call.pass_all(call.inputs);
  if (!has_word("value mask", call.text("ret_typ")))
    results.back() = with_dtype(results.back(), call.dtype("dtype"));
  return results;
}

NDArray gemm(const Call& call) {
  NDArray result = matmul(call.flag("transpose_a") ? swapaxes(call[0], -1, -2) : call[0],
                          call.flag("transpose_b") ? swapaxes(call[1], -1, -2) : call[1]);
  if (const double alpha = call.real("alpha", 1); alpha != 1) result = result * alpha;
  return call.inputs.size() > 2 ? result + call[2] * call.real("beta", 1) : result;
}

/// One of the `count` projections that (steps, batch, heads * count * width) interleaves, as
/// (batch * heads, steps, width).
NDArray projection(const Call& call, std::size_t input, std::int64_t which, std::int64_t count) {
  const NDArray all = reshape(call[input], {0, 0, call.integer("heads"), count, -1});
  return reshape(transpose(squeeze(slice_axis(all, 3, which, which + 1), 3), {1, 2, 0, 3}), {-3, 0, 0});
}

NDArray scores(const NDArray& queries, const NDArray& keys) {
  return batch_dot(div_sqrt_dim(queries), keys, {.transpose_b = true});
}

template <int Count>
NDArray attended(const Call& call) {
  const NDArray values = batch_dot(call[1], projection(call, 0, Count - 1, Count));
  return reshape(transpose(reshape(values, {-4, -1, call.integer("heads"), 0, 0}), {2, 0, 1, 3}), {0, 0, -3});
}

constexpr const char* kAxes = "axis keepdims exclude";
constexpr const char* kTransposes = "transpose_a transpose_b";
constexpr const char* kStorage = "forward_stype=None|default|csr|row_sparse";

constexpr Rewrite kRewrites[] = {
    {"sum sum_axis", {1}, "sum", kAxes, "", reduce},
    {"mean", {1}, "mean", kAxes, "", reduce},
    {"prod", {1}, "prod", kAxes, "", reduce},
    {"max max_axis", {1}, "max", kAxes, "", reduce},
    {"min min_axis", {1}, "min", kAxes, "", reduce},
    {"nansum", {1}, "nansum", kAxes, "", reduce},
    {"nanprod", {1}, "nanprod", kAxes, "", reduce},
    {"norm", {1}, "norm", "ord axis keepdims", "out_dtype", reduce},
    {"argmax", {1}, "argmax", "axis keepdims", "", position},
    {"argmin", {1}, "argmin", "axis keepdims", "", position},
    {.names = "argmax_channel", .run = argmax_channel},
    {.names = "moments", .own = "axes keepdims", .run_all = moments, .outputs = "output0 output1"},
    {"_np_cumsum cumsum", {1}, "cumsum", "axis", "dtype", running_sum},

    {"sort", {1}, "sort", "axis is_ascend", "", nullptr, nullptr, "output0"},
    {"argsort",
     {1},
     "argsort",
     "axis is_ascend",
     "dtype",
     [](const Call& call) { return with_dtype(call.pass(), call.dtype("dtype")); }},
    {.names = "topk",
     .op = "topk",
     .passed = "axis k ret_typ is_ascend",
     .own = "dtype",
     .run_all = top_k,
     .count = [](const Attributes& attributes) -> std::int64_t {
       return attributes.text("ret_typ") == "both" ? 2 : 1;
     }},

    {"dot", {2}, "dot", kTransposes, kStorage},
    {"batch_dot", {2}, "batch_dot", kTransposes, kStorage},
    {"_npi_einsum", {1, kMany}, "einsum", "subscripts", "optimize"},
    {.names = "_linalg_gemm2 linalg_gemm2",
     .inputs = {2},
     .own = "transpose_a transpose_b alpha axis=-2",
     .run = gemm},
    {.names = "_linalg_gemm linalg_gemm",
     .inputs = {3},
     .own = "transpose_a transpose_b alpha beta axis=-2",
     .run = gemm},
    {.names = "_contrib_interleaved_matmul_selfatt_qk",
     .own = "heads!",
     .run = [](const Call& call) { return scores(projection(call, 0, 0, 3), projection(call, 0, 1, 3)); }},
    {.names = "_contrib_interleaved_matmul_encdec_qk",
     .inputs = {2},
     .own = "heads!",
     .run = [](const Call& call) { return scores(projection(call, 0, 0, 1), projection(call, 1, 0, 2)); }},
    {.names = "_contrib_interleaved_matmul_selfatt_valatt", .inputs = {2}, .own = "heads!", .run = attended<3>},
    {.names = "_contrib_interleaved_matmul_encdec_valatt", .inputs = {2}, .own = "heads!", .run = attended<2>},
};

}  // namespace

std::span<const Rewrite> reduction_rewrites() { return kRewrites; }

}  // namespace ndrt::detail::symbol_json
