#pragma once

#include <ndrt/gluon/distributed.h>
#include <ndrt/gluon/optimizer.h>
#include <ndrt/params/parameter_dict.h>

namespace ndrt {

namespace detail {
struct TrainerImpl;
}

namespace gluon {

struct TrainerOptions {
  /// Under mpirun, trains together with the other ranks: see distributed.h.
  bool distributed = true;
};

struct StepOptions {
  /// Skips a parameter whose gradient no backward has written since the last step. Otherwise that is an error.
  bool ignore_stale_grad = false;
};

/// A shared handle that applies an optimizer to some parameters, which need no values before the first step.
class NDRT_API Trainer {
 public:
  Trainer(const ParameterDict& parameters, const optimizer::Optimizer& optimizer,
          const TrainerOptions& options = {});
  Trainer(const std::vector<Parameter>& parameters, const optimizer::Optimizer& optimizer,
          const TrainerOptions& options = {});

  // Declared so that there is no move, which would leave a handle to nothing.
  Trainer(const Trainer&) = default;
  Trainer& operator=(const Trainer&) = default;
  ~Trainer() = default;

  const optimizer::Optimizer& optimizer() const;
  double learning_rate() const { return optimizer().learning_rate(); }
  void set_learning_rate(double learning_rate) const { optimizer().set_learning_rate(learning_rate); }

  /// `allreduce_grads`, then `update`.
  void step(double batch_size, const StepOptions& options = {}) const;
  /// Replaces each gradient by its sum over the contexts and the ranks.
  void allreduce_grads() const;
  /// Updates the weights by their gradients over `batch_size`, which is summed over the ranks too. It leaves the
  /// gradients as they are, and never waits for the GPU.
  void update(double batch_size, const StepOptions& options = {}) const;

  // A save takes the place of `path` only when it is whole, and refuses values that are not finite. A load that
  // throws changes nothing.

  /// The optimizer's settings, its position in the schedule, and each parameter's state.
  void save_states(const std::filesystem::path& path) const;
  void load_states(const std::filesystem::path& path) const;
  void load_states(const ArrayFile& file) const;

  /// The states, the weights, the random generator, and any arrays of yours, such as a position in the data.
  void save_checkpoint(const std::filesystem::path& path, const NamedArrays& extra = {}) const;
  /// Returns `extra`, on the CPU. The parameters need no `initialize`.
  NamedArrays load_checkpoint(const std::filesystem::path& path) const;
  NamedArrays load_checkpoint(const ArrayFile& file) const;

 private:
  friend struct detail::TrainerImpl;

  std::shared_ptr<detail::TrainerImpl> impl_;
};

/// Scales floating arrays in place so that the norm of all their elements is at most `max_norm`. Returns the norm
/// that they had, as a 0-d float64 on the context of the first, and never waits for it. If it is not finite, they
/// stay as they are.
NDRT_API NDArray clip_global_norm(Arrays arrays, double max_norm);

struct SplitDataOptions {
  std::int64_t batch_axis = 0;
  bool even_split = true;  ///< If false, the first slices may be longer by one.
};

/// Views of the slices of a batch.
NDRT_API std::vector<NDArray> split_data(const NDArray& data, std::int64_t num_slice,
                                         const SplitDataOptions& options = {});
/// A slice of a batch on each of the contexts.
NDRT_API std::vector<NDArray> split_and_load(const NDArray& data, const Contexts& contexts,
                                             const SplitDataOptions& options = {});

}  // namespace gluon
}  // namespace ndrt
