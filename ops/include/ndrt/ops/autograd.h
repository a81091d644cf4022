#pragma once

#include <ndrt/ops/op.h>

#include <functional>
#include <vector>

namespace ndrt::autograd {

// Two flags per thread, both off at first.
NDRT_API bool is_recording();
NDRT_API bool is_training();
// These return what the flag was.
NDRT_API bool set_recording(bool recording);
NDRT_API bool set_training(bool training);

/// Sets both flags, and restores them when it ends.
class NDRT_API Scope {
 public:
  Scope(bool recording, bool training);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  bool was_recording_;
  bool was_training_;
};

struct Record : Scope {
  explicit Record(bool train_mode = true) : Scope(true, train_mode) {}
};

struct Pause : Scope {
  explicit Pause(bool train_mode = false) : Scope(false, train_mode) {}
};

struct TrainMode : Scope {
  TrainMode() : Scope(is_recording(), true) {}
};

struct PredictMode : Scope {
  PredictMode() : Scope(is_recording(), false) {}
};

struct BackwardOptions {
  /// One for each head. Without it a head's gradient is all ones, which differentiates its sum.
  std::vector<NDArray> head_grads = {};
  /// Keeps what was saved, so that backward can run again.
  bool retain_graph = false;
  bool train_mode = true;
  /// Would record the gradients, for a second derivative. ndrt has none, so true is an error.
  bool create_graph = false;
};

/// Writes or adds the gradient of every leaf that the heads depend on. It is 0 for one that they reach only through
/// stop_gradient, a comparison or integers. If it throws, no gradient has changed.
NDRT_API void backward(const std::vector<NDArray>& heads, const BackwardOptions& options = {});

inline void backward(const NDArray& head, const BackwardOptions& options = {}) {
  backward(std::vector<NDArray>{head}, options);
}

/// The gradients of the heads for some leaves, as new arrays. No leaf's own gradient changes.
NDRT_API std::vector<NDArray> grad(const std::vector<NDArray>& heads, const std::vector<NDArray>& leaves,
                                   const BackwardOptions& options = {});

/// As `array.attach_grad`, but backward writes into `grad`, which has the array's shape, dtype and context.
NDRT_API void mark_variable(const NDArray& array, const NDArray& grad, GradReq grad_req = GradReq::write);

/// A computation with a gradient of your own. `forward` is not recorded. `backward` can read the inputs and the
/// outputs, so return whatever else it needs as further outputs.
struct NDRT_API Function {
  std::function<std::vector<NDArray>(Arrays inputs)> forward;
  std::function<void(Backward& call)> backward;

  std::vector<NDArray> operator()(Arrays inputs) const;
};

}  // namespace ndrt::autograd
