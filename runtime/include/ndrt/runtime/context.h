#pragma once

#include <ndrt/runtime/config.h>

#include <iosfwd>
#include <string>

namespace ndrt {

namespace detail {
[[noreturn]] NDRT_API void throw_no_such_cpu(int device_id);
}  // namespace detail

/// Where an array lives: the CPU (the default) or one GPU.
class NDRT_API Context {
 public:
  constexpr Context() = default;

  /// Each number is a context of its own, in the same memory and on the same threads.
  static constexpr Context cpu(int device_id = 0) {
    if (device_id < 0) detail::throw_no_such_cpu(device_id);
    return with_code(-1 - device_id);
  }
  /// Throws, with the reason, if there is no such GPU. Does not start CUDA.
  static Context gpu(int device_id = 0);
  /// The first usable GPU, else cpu(). Warns once if a GPU is present but unusable.
  static Context best();
  /// The context of this thread's innermost ContextScope, else cpu().
  static Context current();

  constexpr bool is_gpu() const { return code_ >= 0; }
  constexpr int device_id() const { return is_gpu() ? code_ : -1 - code_; }

  friend constexpr bool operator==(Context, Context) = default;

 private:
  // Not a constructor, which would make `{3}` ambiguous where a function takes either a shape or a context.
  static constexpr Context with_code(int code) {
    Context context;
    context.code_ = code;
    return context;
  }

  int code_ = -1;  ///< A GPU's number, or -1 less a CPU's.
};

constexpr Context cpu(int device_id = 0) { return Context::cpu(device_id); }
inline Context gpu(int device_id = 0) { return Context::gpu(device_id); }

/// Counts the GPUs that this build can use. It does not start CUDA, so a later fork can still use them.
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
