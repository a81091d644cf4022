#pragma once

// In all of these, `data` is (T, N, C): frames, samples and classes, with the blank among the classes. `labels` is
// (N, L), or has one axis and holds all the labels one after another. docs/ctc.md has the rules.

#include <ndrt/runtime/ndarray.h>

#include <optional>

namespace ndrt {

/// `first`: the blank is class 0, and labels are padded with 0. `last`: it is the last class, and they are
/// padded with -1.
enum class BlankLabel { first, last };

/// As in PyTorch, `mean` first divides each loss by its label's length, or by 1 if that is 0.
enum class CtcReduction { none, sum, mean };

struct CtcOptions {
  NDArray data_lengths = {};   ///< (N,). Without it every sample has T frames.
  NDArray label_lengths = {};  ///< (N,). Without it a label ends at its padding, which no label may follow.
  BlankLabel blank_label = BlankLabel::first;
  /// MXNet's flags. Lengths that are given are always used, so a flag that disagrees is an error.
  std::optional<bool> use_data_lengths = std::nullopt;
  std::optional<bool> use_label_lengths = std::nullopt;
  /// Any class, in place of `blank_label`. Labels are then padded with -1 or with the blank.
  std::optional<std::int64_t> blank = std::nullopt;
  /// `data` holds log-probabilities, which are used as they are. Otherwise it holds logits, and softmax is applied.
  bool log_probs = false;
  /// For concatenated labels whose lengths are on a GPU. Without it, there is room for T + 1 labels a sample.
  std::optional<std::int64_t> max_label_length = std::nullopt;

  // Only the loss looks at these.
  bool zero_infinity = false;  ///< An impossible alignment costs 0.
  CtcReduction reduction = CtcReduction::none;
};

/// Minus the log of each label's probability, shape (N,), or 0-d after a reduction. A label that cannot be aligned
/// costs +inf and has a gradient of 0.
NDRT_API NDArray ctc_loss(const NDArray& data, const NDArray& labels, const CtcOptions& options = {});

struct CtcResult {
  NDArray loss;
  NDArray grad;  ///< Of the sum of `loss`, for `data`.
};

/// The loss and its gradient in one call, without autograd. This is the fastest way to both.
NDRT_API CtcResult ctc_loss_and_grad(const NDArray& data, const NDArray& labels, const CtcOptions& options = {});

/// (T, N, C): the probability that a frame emits a class, given its sample's label. It has no gradient.
NDRT_API NDArray ctc_posteriors(const NDArray& data, const NDArray& labels, const CtcOptions& options = {});

/// Past a length, and for a label that cannot be aligned, `path` and `spans` are -1 and the scores in between 0.
struct CtcAlignment {
  NDArray path;          ///< (N, T): the class of each frame.
  NDArray frame_scores;  ///< (N, T): its log-probability.
  NDArray spans;         ///< (N, L, 2): each label's first frame, and the one after its last.
  NDArray label_scores;  ///< (N, L): its mean probability over those frames.
  NDArray score;         ///< (N,): the path's log-probability, or -inf if there is none.
};

/// The likeliest path that spells each label. A label that is `wildcard` matches any frames, one or more, with
/// probability 1. That is a class other than the blank, or C, which then needs no place in `data`.
NDRT_API CtcAlignment ctc_align(const NDArray& data, const NDArray& labels, const CtcOptions& options = {},
                                std::optional<std::int64_t> wildcard = std::nullopt);

struct CtcDecoding {
  NDArray labels;   ///< (N, T), padded as the blank asks, so that the functions above take it.
  NDArray lengths;  ///< (N,).
};

/// The likeliest class of each frame, with repeats and then blanks dropped. It takes logits and log-probabilities
/// alike.
NDRT_API CtcDecoding ctc_greedy_decode(const NDArray& data, const CtcOptions& options = {});

/// Past a length, `spans` are -1 and `label_scores` 0.
struct CtcTokens {
  NDArray labels;        ///< (N, T), padded as the blank asks.
  NDArray lengths;       ///< (N,).
  NDArray spans;         ///< (N, T, 2): each label's first frame, and the one after its last.
  NDArray label_scores;  ///< (N, T): its mean score over those frames.
};

/// ctc_greedy_decode, with each label's frames and mean probability.
NDRT_API CtcTokens ctc_greedy_decode_with_times(const NDArray& data, const CtcOptions& options = {});

/// The labels of any path (N, T), as torchaudio's merge_tokens gives them. A negative class is a blank too. Without
/// `blank`, that is class 0 and labels are padded with 0. With it, they are padded with -1.
NDRT_API CtcTokens ctc_merge_tokens(const NDArray& path, const NDArray& frame_scores,
                                    std::optional<std::int64_t> blank = std::nullopt);

/// One or both must be given.
struct CtcWordOptions {
  std::optional<std::int64_t> separator = std::nullopt;  ///< The class between words, which belongs to none.
  NDArray word_starts = {};                              ///< (N, L): not 0 where a label begins a word.
};

/// Past a length, `positions` and `spans` are -1 and `scores` 0.
struct CtcWords {
  NDArray positions;  ///< (N, L, 2): the position of each word's first label, and the one after its last.
  NDArray lengths;    ///< (N,): the number of words.
  NDArray spans;      ///< (N, L, 2): each word's first frame, and the one after its last.
  NDArray scores;     ///< (N, L): the mean of its labels' scores, each weighted by its frames.
};

/// Joins labels (N, L) into words, from the spans and scores that the functions above give them.
NDRT_API CtcWords ctc_merge_words(const NDArray& labels, const NDArray& spans, const NDArray& label_scores,
                                  const CtcWordOptions& options);

}  // namespace ndrt
