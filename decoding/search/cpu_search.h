#pragma once

#include "decoding/search/callback_model.h"
#include "decoding/search/word_times.h"

namespace ndrt::detail::beam {

/// The search of one utterance, on one thread.
class CpuSearch {
 public:
  explicit CpuSearch(const Job& job);

  /// If a callback throws, the frames before that one have been taken.
  void feed(const Rows& rows);
  Hypotheses hypotheses();

 private:
  void start_frame();
  void offer_stays();
  template <class Model>
  void offer_extensions(Model& model);
  void offer(Prefix& candidate);
  void keep_best();
  void end_frame();
  void prune_history();
  void drop_unused_nodes();
  /// Empties `slots_`, with room for the beam, and returns the mask of its indices.
  std::uint32_t clear_slots();

  const Job& job_;
  FrameReader reader_;
  SparseFrames kept_frames_;
  std::vector<Node> nodes_ = {kRootNode};
  CallbackModel callback_;
  std::vector<Prefix> beam_;
  std::int32_t frame_ = 0;
  double origin_ = 0;
  Health health_ = Health::sound;
  static constexpr std::size_t kSpareNodes = 1 << 14;
  std::size_t most_nodes_ = kSpareNodes;  ///< Before those that are not in use are dropped.

  // These last for one frame.
  struct Ranked {
    std::uint64_t key;
    std::size_t candidate;
  };
  std::vector<Prefix> candidates_;
  std::vector<Ranked> ranking_;
  float best_rank_ = 0;
  float least_rank_ = 0;             ///< No candidate below it can survive.
  std::vector<std::int32_t> slots_;  ///< A hash table of places in the beam.
  /// For each hypothesis, a list of its children in the beam, which take its extensions by their labels.
  std::vector<std::int32_t> first_child_;
  std::vector<std::int32_t> next_sibling_;
};

}  // namespace ndrt::detail::beam
