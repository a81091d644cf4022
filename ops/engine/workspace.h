#pragma once

#include <ndrt/runtime/detail/bits.h>
#include <ndrt/runtime/error.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace ndrt::detail {

/// Hands out the parts of an op's workspace. The constructor that takes the parts for the kernel also measures them
/// for inference, so that the two cannot disagree.
class Workspace {
 public:
  explicit Workspace(std::span<std::byte> memory) : memory_(memory.data()) {}

  /// The size that `Buffers(workspace, arguments...)` needs.
  template <class Buffers, class... Arguments>
  static std::int64_t bytes_for(const Arguments&... arguments) {
    Workspace measured({});
    [[maybe_unused]] const Buffers buffers(measured, arguments...);
    return measured.used_;
  }

  /// Room for as many elements as the product of `extents`.
  template <class T, class... Extents>
  T* take(Extents... extents) {
    if ((static_cast<double>(sizeof(T)) * ... * static_cast<double>(extents)) > 0x1p56) {
      throw Error(ErrorKind::out_of_memory, "the workspace would be larger than any memory");
    }
    T* part = memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + used_);
    used_ +=
        round_up((static_cast<std::int64_t>(sizeof(T)) * ... * static_cast<std::int64_t>(extents)), kAlignment);
    return part;
  }

 private:
  static constexpr std::int64_t kAlignment = 256;

  std::byte* memory_;
  std::int64_t used_ = 0;
};

}  // namespace ndrt::detail
