#pragma once

// Reads and writes through a mask. It is packed into bits and counted chunk by chunk, so that each chunk then knows
// where its elements are among those selected.

#include <ndrt/ops/op.h>

namespace ndrt::detail {

/// Throws where a mask cannot be used, since no values are computed.
void check_mask_has_values(const NDArray& mask);

class PackedMask {
 public:
  /// The places where `mask` is nonzero. It waits for their number.
  explicit PackedMask(const NDArray& mask);

  std::int64_t count() const { return count_; }

  /// The row-major places.
  NDArray places() const;
  /// The selected elements of `x`, which has as many as the mask.
  NDArray select(const NDArray& x) const;
  /// Writes `count()` values to the selected elements of `x`, which is dense and has their dtype.
  void assign(const NDArray& x, const NDArray& values) const;

 private:
  NDArray bits_;
  NDArray counts_;
  std::int64_t size_;
  std::int64_t count_;
};

/// Writes a number to `x` where `mask`, a bool array that broadcasts to it, is true. It waits for nothing. On the
/// CPU the two have one shape, and `x` is dense.
void fill_where(const NDArray& x, const NDArray& mask, const NDArray& number);

/// The same on both devices, since a mask on the host may select from an array on a GPU.
struct MaskChunks {
  static constexpr std::int64_t kTile = 8192;
  static constexpr std::int64_t kMostChunks = 2048;

  explicit MaskChunks(std::int64_t mask_size)
      : size(mask_size),
        length(round_up(larger<std::int64_t>(1, ceil_div(size, kMostChunks)), kTile)),
        count(ceil_div(size, length)) {}

  NDRT_INLINE std::int64_t words() const { return ceil_div(size, 64); }

  std::int64_t size;
  std::int64_t length;
  std::int64_t count;
};

/// A move between the places of a mask and a dense array of those that it selects.
struct MaskedMove {
  enum class Kind {
    list,    ///< The selected array gets the places themselves.
    select,  ///< It gets the elements of the whole one.
    assign,  ///< Its elements go to the whole one.
    expand,  ///< The same, and the other places get zeros.
  };

  Kind kind;
  MaskChunks chunks;
  const std::int64_t* bits;
  const std::int64_t* counts;
  DType dtype;
  void* whole;
  void* selected;
};

void pack_mask_on_gpu(const KernelCall& call);
void move_masked_on_gpu(StreamHandle stream, const MaskedMove& move);
void fill_where_on_gpu(const KernelCall& call, std::uint64_t bits);

}  // namespace ndrt::detail
