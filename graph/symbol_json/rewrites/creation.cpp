// Ops that make new arrays, random ones too. The context that the file names for them does not count.

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/random.h>

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {
namespace {

NDArray create(const Call& call) { return call.pass({{"ctx", call.context}}); }

/// An open extent becomes 1, and the evaluation broadcasts it.
NDArray fill(const Call& call) {
  Shape shape = call.shape("shape");
  for (std::int64_t& extent : shape) extent = std::max<std::int64_t>(extent, 1);
  return call.pass({{"shape", shape}, {"ctx", call.context}});
}

NDArray arange_like(const Call& call) {
  const DType dtype = widened(call[0].dtype());
  if (call.has("axis")) return spaced(call, positions(call[0], call.integer("axis")), dtype);
  return reshape_like(spaced(call, positions(reshape(call[0], {-1}), 0), dtype), call[0]);
}

NDArray draw_like(const Call& call) {
  return call.pass_all({}, {{"shape", call[0].shape()}, {"ctx", call.context}, {"dtype", call[0].dtype()}})[0];
}

/// Standard draws with the axes of the first input and then those of `shape`, and the inputs lined up with them.
Results draws_and_parameters(const Call& call) {
  Shape shape = call[0].shape();
  Results results(1);
  results.insert(results.end(), call.inputs.begin(), call.inputs.end());
  for (const std::int64_t extent : call.shape("shape")) {
    shape.push_back(extent);
    for (std::size_t i = 1; i < results.size(); ++i) results[i] = expand_dims(results[i], -1);
  }
  const DType dtype = call.dtype("dtype", is_floating(call[0].dtype()) ? call[0].dtype() : DType::float32);
  results[0] = call.pass_all({}, {{"shape", shape}, {"ctx", call.context}, {"dtype", dtype}})[0];
  return results;
}

NDArray sample_normal(const Call& call) {
  const Results terms = draws_and_parameters(call);
  return with_dtype(terms[0] * terms[2] + terms[1], terms[0].dtype());
}

NDArray sample_uniform(const Call& call) {
  const Results terms = draws_and_parameters(call);
  return with_dtype(terms[0] * (terms[2] - terms[1]) + terms[1], terms[0].dtype());
}

NDArray sample_exponential(const Call& call) {
  const Results terms = draws_and_parameters(call);
  return with_dtype(-log1p(-terms[0]) / terms[1], terms[0].dtype());
}

NDArray draw_gamma(const Call& call) {
  const auto parameter = [&](const char* name) { return full({}, call.real(name, 1), call.context); };
  return call.pass_all({parameter("alpha"), parameter("beta")})[0];
}

NDArray shuffle(const Call& call) { return take(call[0], random::permutation(call[0].shape()[0], call.context)); }

constexpr const char* kContext = "ctx=*";

constexpr Rewrite kRewrites[] = {
    {"_zeros", {0}, "zeros", "shape dtype", kContext, fill},
    {"_ones", {0}, "ones", "shape dtype", kContext, fill},
    {"_full", {0}, "full", "shape dtype value", kContext, fill},
    {"_arange", {0}, "arange", "start stop step repeat dtype", "ctx=* infer_range", create},
    {"_linspace", {0}, "linspace", "start stop num endpoint dtype", kContext, create},
    {"_eye", {0}, "eye", "N M k dtype", kContext, create},
    // MXNet lets these two have a dtype and a context, and takes both from the input all the same.
    {"zeros_like", {1}, "zeros_like", "", "dtype=* ctx=*"},
    {"ones_like", {1}, "ones_like", "", "dtype=* ctx=*"},
    {.names = "_contrib_arange_like", .own = "start step repeat axis ctx=*", .run = arange_like},

    {"_random_uniform random_uniform uniform", {0}, "random_uniform", "low high shape dtype", kContext, create},
    {"_random_normal random_normal normal", {0}, "random_normal", "loc scale shape dtype", kContext, create},
    {"_random_randint random_randint", {0}, "random_randint", "low high shape dtype", kContext, create},
    {"_random_uniform_like", {1}, "random_uniform", "low high", "", draw_like},
    {"_random_normal_like", {1}, "random_normal", "loc scale", "", draw_like},
    {"_sample_normal sample_normal", {2}, "random_normal", "", "shape dtype", sample_normal},
    {"_sample_uniform sample_uniform", {2}, "random_uniform", "", "shape dtype", sample_uniform},
    {"_sample_exponential sample_exponential", {1}, "random_uniform", "", "shape dtype", sample_exponential},
    {"_sample_gamma sample_gamma", {2}, "random_gamma", "shape dtype"},
    {"_random_gamma random_gamma", {0}, "random_gamma", "shape dtype", "alpha beta ctx=*", draw_gamma},
    {.names = "_shuffle shuffle", .run = shuffle},
};

}  // namespace

std::span<const Rewrite> creation_rewrites() { return kRewrites; }

}  // namespace ndrt::detail::symbol_json
