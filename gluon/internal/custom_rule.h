#pragma once

// How an embedder's own optimizer, such as a subclass in Python, takes the place of a trainer's kernels.

#include <ndrt/gluon/trainer.h>

#include <functional>

namespace ndrt::detail {

/// What a custom rule keeps: some arrays for each parameter, by its index, and last some for itself.
using CustomStates = std::vector<std::vector<NDArray>>;

/// The trainer still checks and sums the gradients, fills the other copies and writes the files. The rule keeps the
/// states and the counts of updates.
struct CustomRule {
  std::string name;
  std::function<void(std::size_t index, const NDArray& weight, const NDArray& gradient, double batch_size)> update;
  std::function<CustomStates()> save;
  /// Throws, or returns what then puts the states in place.
  std::function<std::function<void()>(const CustomStates&)> prepare_load;
};

/// Gives each of the trainer's parameters its index, which is its place in the order of the updates. `indices` has
/// each number from 0 once.
NDRT_API void set_indices(const gluon::Trainer& trainer, const std::vector<std::size_t>& indices);
NDRT_API void set_custom_rule(const gluon::Trainer& trainer, CustomRule rule);

}  // namespace ndrt::detail
