#pragma once

#include <ndrt/runtime/detail/bits.h>
#include <ndrt/runtime/error.h>

#include <cstdint>
#include <type_traits>

namespace ndrt {

namespace detail {

/// The first bad value that one call's kernels met. A GPU's status is in host memory that the GPU can write.
struct KernelStatus {
  static constexpr int kMaxValues = 4;

  NDRT_HOST_DEVICE bool has_failed() const { return *static_cast<const volatile unsigned*>(&failed) != 0; }
  bool is_ready() const { return __atomic_load_n(&ready, __ATOMIC_ACQUIRE) != 0; }
  /// Lets a later launch of a graph write its own values.
  void reopen() {
    __atomic_store_n(&ready, 0U, __ATOMIC_RELAXED);
    __atomic_store_n(&claimed, 0U, __ATOMIC_RELEASE);
  }

  unsigned failed = 0;
  unsigned claimed = 0;
  unsigned ready = 0;
  ErrorKind kind = ErrorKind::value;
  unsigned real_mask = 0;  ///< Bit i is set if values[i] holds the bits of a double.
  const char* op = "";
  const char* message = "";
  std::int64_t values[kMaxValues] = {};
};

}  // namespace detail

/// What becomes of the arrays that a kernel writes, when it reports a bad value.
enum class OnBadValue {
  writes_nan,       ///< The elements affected are NaN, or 0 if they are integers.
  leaves_no_mark,   ///< The elements affected may look right.
  changes_nothing,  ///< The inputs that it would have written keep their values.
};

/// Lets a kernel on either device report a bad value, such as an index out of range, in place of asserting.
/// The kernel must then stay in bounds, and write NaN (integers: 0) to the outputs affected.
class Reporter {
 public:
  Reporter() = default;
  /// `op` and `message` must live for good, as literals do. Each `{}` in `message` stands for one value.
  Reporter(detail::KernelStatus* status, const char* op, ErrorKind kind, const char* message)
      : status_(status), op_(op), message_(message), kind_(kind) {}

  NDRT_HOST_DEVICE explicit operator bool() const { return status_ != nullptr; }

  /// Reports up to four numbers, unless the call has reported already.
  template <class... Values>
  NDRT_HOST_DEVICE void operator()(Values... values) const {
    static_assert(sizeof...(Values) <= detail::KernelStatus::kMaxValues);
    if (status_ == nullptr || !claim()) return;
    status_->kind = kind_;
    status_->op = op_;
    status_->message = message_;
    [[maybe_unused]] int slot = 0;
    unsigned real_mask = 0;
    ((real_mask |= store(slot++, values)), ...);
    status_->real_mask = real_mask;
    publish();
  }

 private:
  template <class Value>
  NDRT_HOST_DEVICE unsigned store(int slot, Value value) const {
    if constexpr (std::is_integral_v<Value>) {
      status_->values[slot] = static_cast<std::int64_t>(value);
      return 0;
    } else {
      status_->values[slot] = detail::bit_cast<std::int64_t>(static_cast<double>(value));
      return 1U << slot;
    }
  }

  NDRT_HOST_DEVICE bool claim() const {
#ifdef __CUDA_ARCH__
    // The plain read spares the bus an atomic from every thread when many values are bad.
    if (status_->has_failed()) return false;
    *static_cast<volatile unsigned*>(&status_->failed) = 1;
    return atomicCAS(&status_->claimed, 0U, 1U) == 0;
#else
    __atomic_store_n(&status_->failed, 1U, __ATOMIC_RELAXED);
    return __atomic_exchange_n(&status_->claimed, 1U, __ATOMIC_ACQUIRE) == 0;
#endif
  }

  NDRT_HOST_DEVICE void publish() const {
#ifdef __CUDA_ARCH__
    __threadfence_system();
    *static_cast<volatile unsigned*>(&status_->ready) = 1;
#else
    __atomic_store_n(&status_->ready, 1U, __ATOMIC_RELEASE);
#endif
  }

  detail::KernelStatus* status_ = nullptr;
  const char* op_ = nullptr;
  const char* message_ = nullptr;
  ErrorKind kind_ = ErrorKind::value;
};

}  // namespace ndrt
