#pragma once

// How a rule is applied to the chunks of some arrays, on either device.

#include "ops/internal/array_table.h"
#include "ops/internal/updates/update.h"

namespace ndrt::detail {

/// An update, with the call that holds its arrays.
struct UpdateCall {
  const KernelCall& call;
  const Update& update;
  /// If there is one, the only parameter's new weight goes here. The states then follow the gradient, with no
  /// master between.
  const ArrayView* result = nullptr;
};

void update_on_cpu(const UpdateCall& call);
void update_on_gpu(const UpdateCall& call);

/// What a layerwise rule sums over each chunk.
struct Squares {
  double weight;
  double direction;
};

/// Asks for the workspace of a layerwise rule, for parameters whose weights are every so many inputs: each one's
/// trust ratio, and then each chunk's Squares.
void declare_update_workspace(Inference& call, const AnyRule& rule, std::size_t parameters);

inline double* trust_ratios_of(const UpdateCall& call) {
  return reinterpret_cast<double*>(call.call.workspace().data());
}

inline Squares* squares_of(const UpdateCall& call) {
  return reinterpret_cast<Squares*>(trust_ratios_of(call) + call.update.terms.size());
}

struct WeightEntry {
  void* weights;
  const void* gradients;
  void* masters;
  std::int64_t size;
  DType dtype;
  std::uint8_t group;  ///< In UpdateLaunch::groups.
  int position;
};

template <int kStates>
struct UpdateEntry : WeightEntry {
  void* states[kStates];
};

/// The weights and gradients of a chunk, read and written in the type that a rule computes in.
template <class T, bool kHasMaster = false>
struct ChunkWeights {
  using Real = Compute<T>;

  /// See UpdateLaunch::source.
  NDRT_INLINE static ChunkWeights of(const WeightEntry& entry, const Chunk& chunk, const void* source) {
    return {static_cast<const T*>(source != nullptr ? source : entry.weights) + chunk.begin,
            static_cast<T*>(entry.weights) + chunk.begin, static_cast<const T*>(entry.gradients) + chunk.begin,
            kHasMaster ? static_cast<Real*>(entry.masters) + chunk.begin : nullptr};
  }

  NDRT_INLINE Real weight(std::int64_t i) const {
    const Real stored = sources[i];
    if constexpr (kHasMaster) {
      // A weight that its master does not round to was written since the last step, and that write must count.
      const Real master = masters[i];
      return math::select(static_cast<Real>(T(master)) == stored, master, stored);
    } else {
      return stored;
    }
  }

  NDRT_INLINE Real gradient(std::int64_t i) const { return static_cast<Real>(gradients[i]); }

  NDRT_INLINE void set(std::int64_t i, Real value) const {
    if constexpr (kHasMaster) masters[i] = value;
    if constexpr (kIsHalf<T>) {
      weights[i].bits = T(value).bits;
    } else {
      weights[i] = value;
    }
  }

  const T* sources;
  T* weights;
  const T* gradients;
  Real* masters;
};

/// Calls `work(ChunkWeights)` for an entry of a half type.
template <class Work>
NDRT_INLINE void with_half_weights(const WeightEntry& entry, const Chunk& chunk, const void* source,
                                   const Work& work) {
  const bool has_master = entry.masters != nullptr;
  if (entry.dtype == DType::float16) {
    has_master ? work(ChunkWeights<float16, true>::of(entry, chunk, source))
               : work(ChunkWeights<float16>::of(entry, chunk, source));
  } else {
    has_master ? work(ChunkWeights<bfloat16, true>::of(entry, chunk, source))
               : work(ChunkWeights<bfloat16>::of(entry, chunk, source));
  }
}

/// Applies a rule's function to the elements of a chunk, which are numbered from 0.
template <class Weights, int kStates, class Formula>
struct ChunkElements {
  using Real = typename Weights::Real;

  NDRT_INLINE Real& state(int k, std::int64_t i) const { return static_cast<Real*>(entry.states[k])[begin + i]; }

  NDRT_INLINE void operator()(std::int64_t i) const {
    weights.set(
        i, formula(weights.weight(i), rescale * weights.gradient(i), [&](int k) -> Real& { return state(k, i); }));
  }

#ifdef __CUDA_ARCH__
  /// This thread's share of a full chunk. All its loads come first, since a store would hold up the next.
  __device__ void run_unrolled() const {
    constexpr int kShare = kChunkSize / kChunkThreads;
    Real old[kShare], gradients[kShare];
#pragma unroll
    for (int k = 0; k < kShare; ++k) {
      old[k] = weights.weight(threadIdx.x + std::int64_t{k} * kChunkThreads);
      gradients[k] = weights.gradient(threadIdx.x + std::int64_t{k} * kChunkThreads);
    }
#pragma unroll
    for (int k = 0; k < kShare; ++k) {
      const std::int64_t i = threadIdx.x + std::int64_t{k} * kChunkThreads;
      weights.set(i, formula(old[k], rescale * gradients[k], [&](int s) -> Real& { return state(s, i); }));
    }
  }
#endif

  /// The function's result, with the states left as they are.
  NDRT_INLINE Real preview(std::int64_t i) const {
    Real copies[kStates];
    for (int k = 0; k < kStates; ++k) copies[k] = state(k, i);
    return formula(weights.weight(i), rescale * weights.gradient(i), [&](int k) -> Real& { return copies[k]; });
  }

  Weights weights;
  UpdateEntry<kStates> entry;
  std::int64_t begin;
  Real rescale;
  Formula formula;
};

/// All that a launch needs beside its table.
template <class Rule>
struct UpdateLaunch {
  using Entry = UpdateEntry<Rule::kStates>;
  using Rates = typename Rule::Rates;

  /// Parameters with the same terms share their rates, which leaves room for more parameters in a launch.
  struct Group {
    RateTerms terms;
    Rates rates;  ///< If no pending step was skipped.
  };
  static constexpr int kMostGroups = 16;

  /// Finds or adds it.
  std::uint8_t group_of(const RateTerms& terms) {
    for (std::uint8_t i = 0; i < num_groups; ++i) {
      if (groups[i].terms == terms) return i;
    }
    groups[num_groups] = {terms, rates_after(0, terms)};
    return num_groups++;
  }

  NDRT_INLINE static int count_bits(std::uint64_t bits) {
    int count = 0;
    for (; bits != 0; bits &= bits - 1) ++count;
    return count;
  }

  /// The rates that the host would have worked out, had it known which earlier steps were `skipped`.
  NDRT_INLINE Rates rates_after(std::uint64_t skipped, const RateTerms& terms) const {
    return rule.rates(step.learning_rates[count_bits(skipped)] * terms.lr_mult, terms.wd,
                      terms.t - count_bits(skipped & terms.pending_steps));
  }

  /// False if this step is skipped.
  NDRT_INLINE bool find_rates(const Entry& entry, Rates& rates) const {
    const Group& group = groups[entry.group];
    rates = group.rates;
    const std::uint64_t skipped = skip_history == nullptr ? 0 : *skip_history & (step.own_bit | step.earlier_bits);
    if (skipped != 0) {
      if ((skipped & step.own_bit) != 0) return false;
      rates = rates_after(skipped, group.terms);
    }
    if constexpr (Rule::kDependsOnOrder) rates = Rule::rates_at(entry.position, rates);
    return true;
  }

  template <class Weights, class Formula>
  NDRT_INLINE ChunkElements<Weights, Rule::kStates, Formula> elements(const Weights& weights, const Entry& entry,
                                                                      const Chunk& chunk,
                                                                      const Formula& formula) const {
    return {weights, entry, chunk.begin, static_cast<typename Weights::Real>(rescale), formula};
  }

  /// For a layerwise rule. Their `preview` is the direction.
  template <class Weights>
  NDRT_INLINE auto directions(const Weights& weights, const Entry& entry, const Chunk& chunk,
                              const Rates& rates) const {
    using Real = typename Weights::Real;
    return elements(weights, entry, chunk, rule.template direction<Real>(rates, static_cast<Real>(limit)));
  }

  template <bool kVariant = false, class Weights>
  NDRT_INLINE void update(const Weights& weights, const Entry& entry, const Chunk& chunk, Rates rates) const {
    using Real = typename Weights::Real;
    if constexpr (Rule::kHasVariant && !kVariant) {
      if (rule.template is_variant<Real>(rates)) return update<true>(weights, entry, chunk, rates);
    }
    if constexpr (Rule::kIsLayerwise) rates.lr *= trust_ratios[chunk.entry];
    const auto all =
        elements(weights, entry, chunk, rule.template formula<Real, kVariant>(rates, static_cast<Real>(limit)));
#ifdef __CUDA_ARCH__
    // Plain SGD has too few loads for each element to keep the memory busy.
    if constexpr (std::is_same_v<Rule, SgdRule> && !kVariant && sizeof(Real) == 4) {
      if (chunk.count == kChunkSize) return all.run_unrolled();
    }
#endif
    for_each_element(Chunk{chunk.entry, 0, chunk.count}, all);
  }

  Rule rule;
  double rescale;
  double limit;
  const std::uint64_t* skip_history;  ///< Null if no step is pending.
  double* trust_ratios;               ///< A layerwise rule's, for each entry of the table.
  const void* source;  ///< If not null, the only weight is read from here, and not from where it is written.
  std::uint8_t num_groups;
  StepRates step;
  Group groups[kMostGroups];
};

/// The numbers within the call of an entry's first chunk, and of the one after its last.
template <class Table>
NDRT_INLINE std::pair<std::int64_t, std::int64_t> chunks_of(const Table& table, int entry) {
  const int end = entry + 1 < table.count ? table.first_chunk[entry + 1] : table.chunks;
  return {table.chunks_before + table.first_chunk[entry], table.chunks_before + end};
}

template <class Rule, class Run>
void for_each_launch_of(const Rule& rule, const UpdateCall& given, const Run& run) {
  using Launch = UpdateLaunch<Rule>;
  static_assert(Rule::kStates <= kMostStates);
  constexpr std::size_t kStride = kFirstState + Rule::kStates;
  const KernelCall& call = given.call;
  const Update& update = given.update;
  const auto at = [&](std::size_t i) -> void* { return call.has_input(i) ? address(call.input(i)) : nullptr; };
  const bool is_single = given.result != nullptr;
  Launch launch{rule,
                update.settings.rescale,
                update.settings.limit,
                static_cast<const std::uint64_t*>(at(update.terms.size() * kStride)),
                trust_ratios_of(given),
                is_single ? at(kWeight) : nullptr,
                0,
                *update.rates};
  if constexpr (Rule::kDependsOnOrder) launch.rule.parameters = update.parameters;
  ArrayTable<typename Launch::Entry, sizeof(Launch) + sizeof(Squares*)> table;
  for (std::size_t i = 0; i < update.terms.size(); ++i) {
    const std::size_t first = i * kStride;
    const ArrayView& weight = is_single ? *given.result : call.input(first + kWeight);
    typename Launch::Entry entry{
        {address(weight), at(first + kGradient), is_single ? nullptr : at(first + kMaster), weight.size(),
         weight.dtype(), launch.group_of(update.terms[i]), Rule::kDependsOnOrder ? update.positions[i] : 0},
        {}};
    for (int k = 0; k < Rule::kStates; ++k) entry.states[k] = at(first + (is_single ? kMaster : kFirstState) + k);
    table.add(entry);
    if (!table.is_full() && launch.num_groups < Launch::kMostGroups && i + 1 < update.terms.size()) continue;
    run(table, launch);
    table.clear();
    launch.num_groups = 0;
  }
}

/// Calls `run(table, launch)` for as few launches as hold the call's parameters.
template <class Run>
void for_each_launch(const UpdateCall& call, const Run& run) {
  std::visit([&](const auto& rule) { for_each_launch_of(rule, call, run); }, call.update.settings.rule);
}

}  // namespace ndrt::detail
