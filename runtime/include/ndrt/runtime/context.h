#pragma once

#include <ndrt/runtime/config.h>

#include <iosfwd>
#include <string>

namespace ndrt {

/// Where an array lives: the CPU (the default) or one GPU.
class NDRT_API Context {
 public:
  constexpr Context() = default;

  static constexpr Context cpu() { return {}; }
  /// Throws, with the reason, if there is no such GPU. Does not start CUDA.
  static Context gpu(int device_id = 0);
  /// gpu(0) if it is usable, else cpu(). Warns once if a GPU is present but unusable.
  static Context best();
  /// The context of this thread's innermost ContextScope, else cpu().
  static Context current();

  constexpr bool is_gpu() const { return gpu_id_ >= 0; }
  constexpr int device_id() const { return is_gpu() ? gpu_id_ : 0; }

  friend constexpr bool operator==(Context, Context) = default;

 private:
  constexpr explicit Context(int gpu_id) : gpu_id_(gpu_id) {}

  int gpu_id_ = -1;
};

constexpr Context cpu() { return Context::cpu(); }
inline Context gpu(int device_id = 0) { return Context::gpu(device_id); }

/// Counts GPUs without starting CUDA, so a later fork can still use them. Honours CUDA_VISIBLE_DEVICES.
NDRT_API int num_gpus();

/// "cpu(0)" or "gpu(1)".
NDRT_API std::string to_string(Context context);
NDRT_API std::ostream& operator<<(std::ostream& out, Context context);

/// Makes a context this thread's default for new arrays and parameters.
class NDRT_API ContextScope {
 public:
  explicit ContextScope(Context context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Context previous_;
};

}  // namespace ndrt
