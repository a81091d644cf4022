#pragma once

// How update_weights applies a rule to the chunks of its arrays, on either device.

#include "gluon/optimizer/rules.h"
#include "gluon/optimizer/update.h"
#include "ops/internal/array_table.h"

namespace ndrt::detail {

template <int kStates>
struct UpdateEntry {
  void* weights;
  const void* gradients;
  void* masters;
  void* states[kStates];
  std::int64_t size;
  DType dtype;
  int group;  ///< In UpdateChunk::groups.
};

template <class T, bool kHasMaster, int kStates, class Formula>
struct UpdateElement {
  using Real = Compute<T>;

  NDRT_INLINE void operator()(std::int64_t i) const {
    T* const weights = static_cast<T*>(entry.weights);
    Real* const masters = static_cast<Real*>(entry.masters);
    Real weight = weights[i];
    if constexpr (kHasMaster) {
      // A weight that its master does not round to was written since the last step, and that write must count.
      const Real master = masters[i];
      weight = math::select(static_cast<Real>(T(master)) == weight, master, weight);
    }
    weight = formula(weight, rescale * static_cast<Real>(static_cast<const T*>(entry.gradients)[i]),
                     [&](int k) -> Real& { return static_cast<Real*>(entry.states[k])[i]; });
    if constexpr (kHasMaster) masters[i] = weight;
    if constexpr (kIsHalf<T>) {
      weights[i].bits = T(weight).bits;
    } else {
      weights[i] = weight;
    }
  }

  UpdateEntry<kStates> entry;
  Real rescale;
  Formula formula;
};

template <class Rule>
struct UpdateChunk {
  using Entry = UpdateEntry<Rule::kStates>;
  using Rates = typename Rule::Rates;

  /// Parameters with the same terms share their rates, which leaves room for more parameters in a launch.
  struct Group {
    RateTerms terms;
    Rates rates;  ///< If no pending step was skipped.
  };
  static constexpr int kMostGroups = 16;

  /// Finds or adds it.
  int group_of(const RateTerms& terms) {
    for (int i = 0; i < num_groups; ++i) {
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

  template <class T, bool kVariant = false>
  NDRT_INLINE void run(const Entry& entry, const Rates& rates, const Chunk& chunk) const {
    using Real = Compute<T>;
    if constexpr (!kVariant) {
      if (rule.template is_variant<Real>(rates)) return run<T, true>(entry, rates, chunk);
    }
    auto formula = rule.template formula<Real, kVariant>(rates, static_cast<Real>(limit));
    using Formula = decltype(formula);
    const auto factor = static_cast<Real>(rescale);
    if constexpr (kIsHalf<T>) {
      if (entry.masters != nullptr)
        return for_each_element(chunk, UpdateElement<T, true, Rule::kStates, Formula>{entry, factor, formula});
    }
    for_each_element(chunk, UpdateElement<T, false, Rule::kStates, Formula>{entry, factor, formula});
  }

  NDRT_INLINE void operator()(const Entry& entry, const Chunk& chunk, std::int64_t) const {
    const Group& group = groups[entry.group];
    Rates rates = group.rates;
    const std::uint64_t skipped = skip_history == nullptr ? 0 : *skip_history & (step.own_bit | step.earlier_bits);
    if (skipped != 0) {
      if ((skipped & step.own_bit) != 0) return;
      rates = rates_after(skipped, group.terms);
    }
    run_as(entry.dtype, *this, entry, rates, chunk);
  }

  Rule rule;
  double rescale;
  double limit;
  const std::uint64_t* skip_history;  ///< Null if no step is pending.
  int num_groups;
  StepRates step;
  Group groups[kMostGroups];
};

template <class Described, class Run>
void for_each_launch_of(const KernelCall& call, const Run& run) {
  const auto& update = call.options<Update>();
  const auto& options = *static_cast<const typename Described::Options*>(update.options);
  using Rule = decltype(Described::of(options));
  using Body = UpdateChunk<Rule>;
  static_assert(Rule::kStates <= kMostStates);
  constexpr std::size_t kStride = kFirstState + Rule::kStates;
  const auto at = [&](std::size_t i) -> void* { return call.has_input(i) ? address(call.input(i)) : nullptr; };
  Body body{Described::of(options),
            options.rescale_grad / update.batch_size,
            limit_of(options.clip_gradient),
            static_cast<const std::uint64_t*>(at(update.terms.size() * kStride)),
            0,
            *update.rates};
  ArrayTable<typename Body::Entry, sizeof(Body)> table;
  for (std::size_t i = 0; i < update.terms.size(); ++i) {
    const std::size_t first = i * kStride;
    const ArrayView& weight = call.input(first + kWeight);
    typename Body::Entry entry{address(weight), at(first + kGradient), at(first + kMaster),           {},
                               weight.size(),   weight.dtype(),        body.group_of(update.terms[i])};
    for (int k = 0; k < Rule::kStates; ++k) entry.states[k] = at(first + kFirstState + k);
    // Another thread may have changed a setting since the states were made.
    const int used = body.rule.states_in_use();
    if (used > 0 && !call.has_input(first + kFirstState + used - 1))
      throw Error(ErrorKind::state, "the optimizer's settings were changed during the step");
    table.add(entry);
    if (!table.is_full() && body.num_groups < Body::kMostGroups && i + 1 < update.terms.size()) continue;
    run(table, body);
    table.clear();
    body.num_groups = 0;
  }
}

/// Calls `run(table, body)` for as few launches as hold the parameters of a call to update_weights.
template <std::size_t kPosition = 0, class Run>
void for_each_launch(const KernelCall& call, const Run& run) {
  if (call.options<Update>().optimizer == &list_optimizers()[kPosition])
    return for_each_launch_of<std::tuple_element_t<kPosition, UpdateRules>>(call, run);
  if constexpr (kPosition + 1 < std::tuple_size_v<UpdateRules>) for_each_launch<kPosition + 1>(call, run);
}

void update_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
