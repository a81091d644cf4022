#pragma once

#include <ndrt/runtime/ndarray.h>

#include <optional>

namespace ndrt::inline v1 {

/// `first`: the blank is class 0, and labels are padded with 0. `last`: it is the last class, and they are
/// padded with -1.
enum class BlankLabel { first, last };

struct CtcOptions {
  NDArray data_lengths = {};   ///< (N,). Without it every sample has T frames.
  NDArray label_lengths = {};  ///< (N,). Without it a label ends at its first padding value.
  BlankLabel blank_label = BlankLabel::first;
  /// MXNet's flags. Lengths that are given are always used, so a flag that disagrees is an error.
  std::optional<bool> use_data_lengths = std::nullopt;
  std::optional<bool> use_label_lengths = std::nullopt;
};

/// Minus the log of each label's probability, shape (N,), from `logits` (T, N, C) and `labels` (N, L).
/// Softmax is applied inside. A label that cannot be aligned costs +inf and has a gradient of 0.
NDRT_API NDArray ctc_loss(const NDArray& logits, const NDArray& labels, const CtcOptions& options = {});

struct CtcResult {
  NDArray loss;
  NDArray grad;  ///< Of the summed loss, for the logits.
};

/// The loss and its gradient in one call, without autograd. This is the fastest way to both.
NDRT_API CtcResult ctc_loss_and_grad(const NDArray& logits, const NDArray& labels, const CtcOptions& options = {});

}  // namespace ndrt::inline v1
