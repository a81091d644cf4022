// Each thread takes some samples of one direction through all their steps, so threads never meet. Weights that are
// too large for one thread's cache are shared out instead, and the threads meet at each step.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <numeric>

#include "ops/engine/workspace.h"
#include "ops/rnn/panels.h"
#include "ops/rnn/scan.h"

namespace ndrt::detail::rnn {
namespace {

/// A sample in one direction.
struct Walker {
  std::int64_t sample;
  Path path;
};

template <class Real>
struct Buffers {
  Buffers(Workspace& workspace, std::int64_t directions, std::int64_t width, std::int64_t units,
          std::int64_t samples)
      : panel_size(Panels<Real>::padded(width) * Panels<Real>::padded(units)),
        panels(workspace.take<Real>(directions, panel_size)),
        walkers(workspace.take<Walker>(directions, samples)),
        h(workspace.take<Real>(directions, samples, units)),
        c(workspace.take<Real>(directions, samples, units)),
        gates(workspace.take<Real>(directions, samples, Panels<Real>::padded(width))),
        carried(workspace.take<Real>(directions, samples, Panels<Real>::padded(units))) {}

  std::int64_t panel_size;
  Real* panels;
  Walker* walkers;
  Real* h;
  Real* c;
  Real* gates;
  Real* carried;  ///< The part of h's gradient that passes through the weights.
};

/// A share of the work: walkers of one direction, the longest first, with a row of each buffer for each.
template <class Real>
struct Share {
  std::int64_t direction;
  std::span<const Walker> walkers;
  const Panels<Real>& weights;
  Real* h;
  Real* c;
  Real* gates;
  Real* carried;
  bool has_all_threads;

  void multiply(const Real* in, std::int64_t rows, Real* out) const {
    has_all_threads ? weights.multiply_in_parallel(in, rows, out) : weights.multiply(in, rows, out);
  }

  /// Calls `body(i)` for each of the first `count` walkers.
  template <class Body>
  void for_each(std::int64_t count, std::int64_t width, const Body& body) const {
    const auto range = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) body(i);
    };
    has_all_threads ? parallel_for(count, grain_for(8 * width), range) : range(0, count);
  }

  std::int64_t walking_at(std::int64_t step) const {
    return std::ranges::partition_point(walkers,
                                        [step](const Walker& walker) { return walker.path.length > step; }) -
           walkers.begin();
  }
};

template <bool Saves, class Cell, class Real>
void step_forward(const ForwardLayer<Real>& shared, Cell cell, std::int64_t row, std::int64_t direction,
                  const Real* sums, Real* h, Real* c) {
  vectorized([&] {
    const ForwardLayer<Real> layer = shared;
    const auto step = [&layer, cell, row, direction, sums, h, c](std::int64_t unit) {
      State<Real> state{h[unit], c[unit]};
      const auto saved = cell.forward(
          layer.input_sums(cell, row, direction, unit) + layer.input_biases(cell, direction, unit),
          Cell::Gates::load(sums + unit, layer.units) + layer.state_biases(cell, direction, unit), state);
      h[unit] = state.h;
      c[unit] = state.c;
      layer.write(row, direction, unit, state.h, saved, Saves);
    };
#pragma omp simd
    for (std::int64_t unit = 0; unit < layer.units; ++unit) step(unit);
  });
}

template <class Cell, class Real>
void walk(const ForwardLayer<Real>& layer, Cell cell, const Share<Real>& share) {
  const auto advance = layer.saved == nullptr ? step_forward<false, Cell, Real> : step_forward<true, Cell, Real>;
  const std::int64_t pitch = Panels<Real>::padded(layer.width);
  for (std::int64_t step = 0; step < share.walkers[0].path.length; ++step) {
    const std::int64_t walking = share.walking_at(step);
    share.multiply(share.h, walking, share.gates);
    share.for_each(walking, layer.width, [&](std::int64_t i) {
      advance(layer, cell, share.walkers[i].path[step], share.direction, share.gates + i * pitch,
              share.h + i * layer.units, share.c + i * layer.units);
    });
  }
}

template <class Cell, class Real>
void step_backward(const BackwardLayer<Real>& shared, Cell cell, std::int64_t row, std::int64_t direction,
                   Real* gates, Real* h, Real* c) {
  vectorized([&] {
    const BackwardLayer<Real> layer = shared;
    const auto step = [&layer, cell, row, direction, gates, h, c](std::int64_t unit) {
      State<Real> grad{h[unit] + layer.output_grad(row, direction, unit), c[unit]};
      const auto grads = cell.backward(layer.saved_values(cell, row, direction, unit), grad);
      h[unit] = grad.h;
      c[unit] = grad.c;
      grads.of_state.store(gates + unit, layer.units);
      layer.write(cell, row, direction, unit, grads);
    };
#pragma omp simd
    for (std::int64_t unit = 0; unit < layer.units; ++unit) step(unit);
  });
}

template <class Cell, class Real>
void walk(const BackwardLayer<Real>& layer, Cell cell, const Share<Real>& share) {
  const std::int64_t pitch = Panels<Real>::padded(layer.units);
  // Step -1 only takes in what step 0 passed on.
  for (std::int64_t step = share.walkers[0].path.length - 1; step >= -1; --step) {
    const std::int64_t walking = share.walking_at(step);
    share.for_each(walking, layer.width, [&](std::int64_t i) {
      const Path& path = share.walkers[i].path;
      Real* h = share.h + i * layer.units;
      if (step + 1 < path.length) std::transform(h, h + layer.units, share.carried + i * pitch, h, std::plus<>());
      if (step < 0) return;
      step_backward(layer, cell, path[step], share.direction, share.gates + i * layer.width, h,
                    share.c + i * layer.units);
    });
    if (step >= 0) share.multiply(share.gates, walking, share.carried);
  }
}

/// Deals the samples out by falling length, so that the `shares` of each direction take equally long. Returns where
/// each share begins among the walkers.
std::vector<std::int64_t> deal(const Samples& batch, std::int64_t directions, std::int64_t shares,
                               Walker* walkers) {
  std::vector<std::int64_t> order(batch.samples);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](std::int64_t sample) { return batch.path(sample).length; });
  std::vector<std::int64_t> firsts{0};
  for (std::int64_t share = 0; share < directions * shares; ++share) {
    std::int64_t next = firsts.back();
    for (std::int64_t rank = share % shares; rank < batch.samples; rank += shares) {
      walkers[next++] = {order[rank], batch.path(order[rank], share >= shares)};
    }
    firsts.push_back(next);
  }
  return firsts;
}

/// Whether the threads should share out the weights, and not the samples.
template <class Real>
bool splits_weights(const Layer<Real>& layer) {
  const std::int64_t bytes = layer.width * layer.units * std::int64_t{sizeof(Real)};
  const bool has_idle_threads = 2 * layer.directions * layer.batch.samples <= num_threads();
  return bytes > (has_idle_threads ? 512 << 10 : 2 << 20);
}

template <class Pass, class Real = typename Pass::Real>
void run(const KernelCall& call) {
  const Pass layer(call);
  const std::int64_t units = layer.units;
  const std::int64_t width = layer.width;
  Workspace workspace(call.workspace());
  const Buffers<Real> buffers(workspace, layer.directions, width, units, layer.batch.samples);
  std::vector<Panels<Real>> weights;
  for (std::int64_t direction = 0; direction < layer.directions; ++direction) {
    Real* memory = buffers.panels + direction * buffers.panel_size;
    if constexpr (Pass::kIsForward) {
      weights.emplace_back(memory, layer.weights_of(direction), units, width, 1, units);
    } else {
      weights.emplace_back(memory, layer.weights_of(direction), width, units, units, 1);
    }
  }

  const bool has_all_threads = splits_weights(layer);
  const std::int64_t shares =
      has_all_threads ? 1 : std::clamp<std::int64_t>(num_threads() / layer.directions, 1, layer.batch.samples);
  const std::vector<std::int64_t> firsts = deal(layer.batch, layer.directions, shares, buffers.walkers);
  const auto run_share = [&](std::int64_t index) {
    const std::int64_t first = firsts[index];
    const Share<Real> share{index / shares,
                            {buffers.walkers + first, buffers.walkers + firsts[index + 1]},
                            weights[index / shares],
                            buffers.h + first * units,
                            buffers.c + first * units,
                            buffers.gates + first * Panels<Real>::padded(width),
                            buffers.carried + first * Panels<Real>::padded(units),
                            has_all_threads};
    const auto for_each_state = [&](const auto& visit) {
      for (std::int64_t i = 0; i < std::ssize(share.walkers); ++i) {
        const std::int64_t start = layer.state_index(share.direction, share.walkers[i].sample, 0);
        for (std::int64_t unit = 0; unit < units; ++unit)
          visit(start + unit, share.h[i * units + unit], share.c[i * units + unit]);
      }
    };
    for_each_state([&](std::int64_t at, Real& h, Real& c) {
      h = layer.start(at).h;
      c = layer.start(at).c;
    });
    visit_cell<Real>(layer.mode, [&](auto cell) { walk(layer, cell, share); });
    for_each_state([&](std::int64_t at, Real h, Real c) { layer.end(at, {h, c}); });
  };
  const std::int64_t count = layer.directions * shares;
  parallel_for(count, has_all_threads ? count : grain_for(layer.batch.rows * width * 8 / shares),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t index = begin; index < end; ++index) run_share(index);
               });
}

template <template <class> class Pass>
void run_any(const KernelCall& call) {
  call.input(kWeights).dtype() == DType::float64 ? run<Pass<double>>(call) : run<Pass<float>>(call);
}

}  // namespace

void forward_on_cpu(const KernelCall& call) { run_any<ForwardLayer>(call); }
void backward_on_cpu(const KernelCall& call) { run_any<BackwardLayer>(call); }

std::int64_t cpu_workspace(const Shape& weights, std::int64_t samples, DType dtype) {
  return dtype == DType::float64
             ? Workspace::bytes_for<Buffers<double>>(weights[0], weights[1], weights[2], samples)
             : Workspace::bytes_for<Buffers<float>>(weights[0], weights[1], weights[2], samples);
}

}  // namespace ndrt::detail::rnn
