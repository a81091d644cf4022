#include <ndrt/ops/random.h>
#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <atomic>
#include <cfloat>

#include "ops/core/families.h"
#include "ops/internal/random_stream.h"
#include "ops/internal/tracer.h"
#include "ops/random/gamma.h"
#include "ops/random/philox_batch.h"
#include "ops/random/uniform_keys.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/lifecycle.h"

namespace ndrt {
namespace detail {
namespace {

constinit Generator shared_generator;
constinit thread_local Generator* generator = &shared_generator;
constinit thread_local std::uint64_t number_of_this_fork = 0;

/// The child's seed comes from a draw that the parent never reaches, so the parent's values do not change.
std::uint64_t seed_of_child(std::uint64_t number) {
  const RandomBlock block = philox({generator->seed, UINT64_MAX}, number);
  return std::uint64_t{block.words[0]} << 32 | block.words[1];
}

void seed_child() {
  const PlaceholderScope untraced(false);
  random::seed(seed_of_child(number_of_this_fork));
}

// At load, since the first draw may come after the fork.
[[gnu::constructor]] void seed_children() {
  on_fork(ForkStep::random, {.before = [] { number_of_this_fork = generator->forks++; }, .in_child = seed_child});
}

template <class T, class Distribution>
void fill_on_cpu(const FillBlock<T, Distribution>& fill, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kCount = Distribution::kPerBlock;
  for (std::int64_t first = begin; first < end; first += RandomBatch::kMostBlocks) {
    const auto count = static_cast<int>(std::min<std::int64_t>(RandomBatch::kMostBlocks, end - first));
    const RandomBatch batch(fill.draw, first, count);
    T values[RandomBatch::kMostBlocks * kCount];
    vectorized([distribution = fill.distribution, &batch, &values, count] {
      for (std::int64_t i = 0; i < count; ++i) distribution(batch[i], values + i * kCount);
    });
    std::copy_n(values, std::min(count * kCount, fill.size - first * kCount), fill.out + first * kCount);
  }
}

template <template <class> class Distribution>
void run_distribution_on_cpu(const KernelCall& call) {
  run_distribution<Distribution>(call, [](const auto& fill, std::int64_t blocks) {
    parallel_for(blocks, grain_for(16),
                 [&](std::int64_t begin, std::int64_t end) { fill_on_cpu(fill, begin, end); });
  });
}

template <template <class> class Distribution>
constexpr OpDef random_op(OpDef op) {
  op.cpu = run_distribution_on_cpu<Distribution>;
  op.gpu = NDRT_IF_CUDA(run_distribution_on_gpu<Distribution>);
  op.dense_outputs = true;
  op.random = true;
  return op;
}

/// Throws if `bound` is beyond a floating dtype's range or, if it must be `exact`, its run of whole numbers.
void check_real_bound(double bound, DType dtype, bool exact) {
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (!std::is_integral_v<T>) {
      const auto stored = [](double x) { return static_cast<double>(convert<T>(x)); };
      const bool holds =
          exact ? stored(bound) == bound && std::abs(stored(std::abs(bound) - 1) - std::abs(bound)) == 1
                : std::isfinite(stored(bound));
      if (!holds)
        fail(ErrorKind::value, "{} cannot hold {} up to {}", dtype, exact ? "every whole number" : "values", bound);
    }
  });
}

void infer_uniform(Inference& call) {
  const auto& options = call.options<UniformDraw>();
  const double width = options.high - options.low;
  if (!(width >= 0 && width <= (options.dtype == DType::float64 ? DBL_MAX : FLT_MAX))) {
    fail(ErrorKind::value, "expected low <= high, a finite distance apart; got {} and {}", options.low,
         options.high);
  }
  for (const double end : {options.low, options.high}) check_real_bound(end, options.dtype, false);
  require_floating(options.dtype);
  infer_new_array<UniformDraw>(call);
}

constexpr OpDef kUniform = random_op<Uniform>({
    .name = "random_uniform",
    .aliases = {"uniform", "_random_uniform"},
    .doc = "Draws evenly from [low, high).",
    .options = describe_new_array<UniformDraw>(field<&UniformDraw::low>("low", "The lowest value."),
                                               field<&UniformDraw::high>("high", "The end of the range.")),
    .infer = infer_uniform,
});

void infer_normal(Inference& call) {
  const auto& options = call.options<NormalDraw>();
  if (!(options.scale >= 0)) fail(ErrorKind::value, "expected a scale of 0 or more, got {}", options.scale);
  for (const double size : {options.loc, options.scale}) check_real_bound(size, options.dtype, false);
  require_floating(options.dtype);
  infer_new_array<NormalDraw>(call);
}

constexpr OpDef kNormal = random_op<Normal>({
    .name = "random_normal",
    .aliases = {"normal", "_random_normal"},
    .doc = "Draws from a normal distribution.",
    .options = describe_new_array<NormalDraw>(field<&NormalDraw::loc>("loc", "The mean."),
                                              field<&NormalDraw::scale>("scale", "The standard deviation.")),
    .infer = infer_normal,
});

void infer_integers(Inference& call) {
  const auto& options = call.options<IntegerDraw>();
  if (options.low >= options.high)
    fail(ErrorKind::value, "expected low < high, got {} and {}", options.low, options.high);
  for (const std::int64_t end : {options.low, options.high - 1}) {
    check_real_bound(static_cast<double>(end), options.dtype, true);
    check_fits(view_of(Operand(end)), options.dtype);
  }
  infer_new_array<IntegerDraw>(call);
}

constexpr OpDef kIntegers = random_op<Integers>({
    .name = "random_randint",
    .aliases = {"_random_randint"},
    .doc = "Draws integers evenly from [low, high).",
    .options =
        describe_new_array<IntegerDraw>(required(field<&IntegerDraw::low>("low", "The lowest value.")),
                                        required(field<&IntegerDraw::high>("high", "One above the highest."))),
    .infer = infer_integers,
});

void infer_bernoulli(Inference& call) {
  const double prob = call.options<BernoulliDraw>().prob;
  if (!(prob >= 0 && prob <= 1)) fail(ErrorKind::value, "expected a probability from 0 to 1, got {}", prob);
  infer_new_array<BernoulliDraw>(call);
}

constexpr OpDef kBernoulli = random_op<Bernoulli>({
    .name = "random_bernoulli",
    .doc = "Draws 1 with some probability, else 0.",
    .options = describe_new_array<BernoulliDraw>(field<&BernoulliDraw::prob>("prob", "The probability of 1.")),
    .infer = infer_bernoulli,
});

struct PermutationDraw {
  std::int64_t count = 0;
  Context context = Context::current();
};

std::vector<NDArray> sort_random_keys(const Forward& call) {
  const auto& options = call.options<PermutationDraw>();
  return {order_of_uniform_keys(random::randint(0, INT64_MAX, {options.count}, options.context, DType::int64))};
}

constexpr OpDef kPermutation = {
    .name = "random_permutation",
    .doc = "The numbers below `n`, in random order.",
    .options = describe_options<PermutationDraw>(required(field<&PermutationDraw::count>("n", "How many.")),
                                                 field<&PermutationDraw::context>("ctx", "The result's context.")),
    .forward = sort_random_keys,
};

}  // namespace

Draw next_draw() { return {generator->seed, generator->draws++}; }

std::uint64_t take_child_seed() { return seed_of_child(generator->forks++); }

RandomStreamScope::RandomStreamScope(std::uint64_t seed) : own_{seed}, outer_(generator) { generator = &own_; }
RandomStreamScope::~RandomStreamScope() { generator = outer_; }

OpList random_ops() { return {&kUniform, &kNormal, &kIntegers, &kBernoulli, &kPermutation, &gamma_op()}; }

}  // namespace detail

void random::seed(std::uint64_t seed) { set_state({seed}); }

random::State random::get_state() {
  return {detail::generator->seed, detail::generator->draws, detail::generator->forks};
}

void random::set_state(const State& state) {
  detail::refuse_while_tracing("set the random generator");
  detail::generator->seed = state.seed;
  detail::generator->draws = state.draws;
  detail::generator->forks = state.forks;
}

NDArray random::uniform(const Shape& shape, Context context, const UniformOptions& options, const NDArray& out) {
  return call_op(
      detail::kUniform, {},
      detail::UniformDraw{{shape, context, out.defined() ? out.dtype() : options.dtype}, options.low, options.high},
      out);
}

NDArray random::normal(const Shape& shape, Context context, const NormalOptions& options, const NDArray& out) {
  return call_op(
      detail::kNormal, {},
      detail::NormalDraw{{shape, context, out.defined() ? out.dtype() : options.dtype}, options.loc, options.scale},
      out);
}

NDArray random::randint(std::int64_t low, std::int64_t high, const Shape& shape, Context context, DType dtype) {
  return call_op(detail::kIntegers, {}, detail::IntegerDraw({shape, context, dtype}, low, high));
}

NDArray random::bernoulli(double prob, const Shape& shape, Context context, DType dtype) {
  return call_op(detail::kBernoulli, {}, detail::BernoulliDraw{{shape, context, dtype}, prob});
}

NDArray random::permutation(std::int64_t count, Context context) {
  return call_op(detail::kPermutation, {}, detail::PermutationDraw{count, context});
}

}  // namespace ndrt
