#pragma once

// A hypothesis, and the steps of prefix search that both devices take. Probabilities are natural logarithms.

#include "decoding/search/scorer.h"
#include "ops/internal/math.h"

namespace ndrt::detail::beam {

inline constexpr double kNever = -math::kInfinity<double>;

/// ln(e^a + e^b). Only the small correction is computed in float, so a long utterance loses no digits.
NDRT_INLINE double log_add(double a, double b) {
  const double high = larger(a, b);
  const auto gap = static_cast<float>(smaller(a, b) - high);
  if (!(gap > -20)) return high;
  const float ratio = math::exp_nonpositive(gap);
  const float z = ratio * math::reciprocal(2 + ratio);  // ln(1 + ratio) is 2 atanh(z).
  return high + z * math::polynomial(z * z, 2., 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13);
}

/// A label sequence is a path to the root of a tree. Node 0 is the root, and a parent comes before its children.
struct Node {
  std::int32_t parent;
  std::int32_t label;
  std::int32_t frame;  ///< At which the search made it.
};
inline constexpr Node kRootNode = {0, -1, 0};
inline constexpr std::int32_t kNoNodeYet = -1;

/// Orders two sequences by their labels, from the last one back. A sequence that was pruned and found again has two
/// nodes, so different nodes may be equal.
NDRT_INLINE int compare_sequences(const Node* nodes, std::int32_t a, std::int32_t b) {
  for (; a != b; a = nodes[a].parent, b = nodes[b].parent) {
    if (nodes[a].label != nodes[b].label) return nodes[a].label < nodes[b].label ? -1 : 1;
  }
  return 0;
}

NDRT_INLINE std::uint32_t hash_with(std::uint32_t hash, int label) {
  const std::uint32_t product = (hash + static_cast<std::uint32_t>(label) + 1) * 0x9e3779b1U;
  return product ^ (product >> 15);
}

struct alignas(16) Prefix {
  static NDRT_INLINE Prefix empty(const Scorer& scorer) {
    return {.in_blank = 0, .in_label = kNever, .total = 0, .text = scorer.start(), .last = -1, .hash = 1};
  }

  /// The probability of its paths that `label` may follow as a new label.
  NDRT_INLINE double before(int label) const { return label == last ? in_blank : total; }

  /// Whether `child` is this sequence and one more label. Hashes only spare most comparisons.
  NDRT_INLINE bool is_parent_of(const Prefix& child, const Node* nodes) const {
    return hash == child.parent_hash && child.last >= 0 && compare_sequences(nodes, node, child.parent) == 0;
  }

  /// Takes a frame that adds no label. `inflow` is what its parent gives, if that is in the beam.
  NDRT_INLINE void stay(float blank_emitted, float last_emitted, double inflow) {
    in_blank = total + blank_emitted;
    in_label = log_add(in_label, inflow) + last_emitted;
    total = log_add(in_blank, in_label);
  }

  /// Takes a frame in which only the blank passes the floor. That changes no hypothesis's standing.
  NDRT_INLINE void stay_in_blank(float blank_emitted) {
    in_blank = total += blank_emitted;
    in_label = kNever;
  }

  /// Takes a frame that adds `label`, which leaves it with `probability`.
  template <class Model>
  NDRT_INLINE void extend(int label, double probability, const Scorer& scorer, Model& model) {
    scorer.append(text, label, model);
    bonus = scorer.settled(text) + scorer.look_ahead(text);
    in_blank = kNever;
    in_label = total = probability;
    parent = node;
    node = kNoNodeYet;
    last = label;
    parent_hash = hash;
    hash = hash_with(hash, label);
  }

  /// Ends the utterance, after which `total + bonus` is its score.
  template <class Model>
  NDRT_INLINE void finish(const Scorer& scorer, Model& model) {
    scorer.finish(text, model);
    bonus = scorer.settled(text);
  }

  /// `origin` is about the best score, so that a float has digits enough.
  NDRT_INLINE void set_rank(double origin) { rank = static_cast<float>(total + bonus - origin); }

  /// Pruning keeps the highest keys. The hash breaks ties, so the order in which hypotheses are met does not.
  NDRT_INLINE std::uint64_t key() const {
    const auto bits = bit_cast<std::uint32_t>(rank);
    return std::uint64_t{(bits >> 31) != 0 ? ~bits : bits | 0x80000000U} << 32 | hash;
  }

  static NDRT_INLINE float rank_of(std::uint64_t key) {
    const auto bits = static_cast<std::uint32_t>(key >> 32);
    return bit_cast<float>((bits >> 31) != 0 ? bits & 0x7fffffffU : ~bits);
  }

  /// Whether any continuation adds the same to both scores.
  NDRT_INLINE bool has_future_of(const Prefix& other) const {
    return text.spelling == other.text.spelling && text.history == other.text.history && last == other.last &&
           text.hotword_state == other.text.hotword_state;
  }

  /// For a `better` one with the same future: whether it also leads if the last label comes again.
  NDRT_INLINE bool is_dominated_by(const Prefix& better) const {
    return in_blank + bonus <= better.in_blank + better.bonus;
  }

  /// The order of finished hypotheses.
  NDRT_INLINE bool comes_before(const Prefix& other, const Node* nodes) const {
    const double score = total + bonus;
    const double other_score = other.total + other.bonus;
    return score != other_score ? score > other_score : compare_sequences(nodes, node, other.node) < 0;
  }

  double in_blank;  ///< The probability of its paths that end in a blank.
  double in_label;  ///< Of those that end in its last label.
  double total;
  double bonus;  ///< What its text scores, with the look-ahead.
  Text text;
  std::int32_t node;
  std::int32_t parent;
  std::int32_t last;
  std::uint32_t hash;
  std::uint32_t parent_hash;
  float rank;
};

struct Pruning {
  std::int32_t width;
  float margin;
  bool by_history;
};

}  // namespace ndrt::detail::beam
