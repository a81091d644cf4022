#include "decoding/search/cpu_search.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/internal/fail.h"

namespace ndrt::detail::beam {
namespace {

constexpr std::int64_t kMostFrames = std::numeric_limits<std::int32_t>::max();
constexpr std::size_t kMostNodes = 1 << 30;

}  // namespace

CpuSearch::CpuSearch(const Job& job)
    : job_(job),
      reader_(job.frame_rule),
      kept_frames_(job.frame_rule),
      callback_(job, nodes_),
      beam_{Prefix::empty(job.scorer)} {}

void CpuSearch::feed(const Rows& rows) {
  if (rows.frames > kMostFrames - frame_)
    fail(ErrorKind::value, "BeamSearch: an utterance may have at most {} frames", kMostFrames);
  for (std::int64_t row = 0; row < rows.frames; ++row, ++frame_) {
    health_ = std::max(health_, reader_.read(rows, row));
    if (health_ != Health::sound) continue;
    if (reader_.labels().empty()) {
      const float blank = reader_.emitted(job_.frame_rule.blank);
      for (Prefix& prefix : beam_) prefix.stay_in_blank(blank);
      origin_ += blank;
    } else {
      start_frame();
      offer_stays();
      job_.decoder->callback.score ? offer_extensions(callback_) : offer_extensions(job_.ngrams);
      end_frame();
    }
    if (job_.word_times) kept_frames_.add(frame_, reader_);
  }
}

void CpuSearch::start_frame() {
  if (nodes_.size() > most_nodes_) drop_unused_nodes();
  candidates_.clear();
  ranking_.clear();
  best_rank_ = least_rank_ = -math::kInfinity<float>;
  first_child_.assign(beam_.size(), -1);
  next_sibling_.resize(beam_.size());
}

std::uint32_t CpuSearch::clear_slots() {
  slots_.assign(std::bit_ceil(4 * beam_.size()), -1);
  return static_cast<std::uint32_t>(slots_.size() - 1);
}

inline void CpuSearch::offer(Prefix& candidate) {
  candidate.set_rank(origin_);
  if (candidate.rank < least_rank_) return;
  best_rank_ = std::max(best_rank_, candidate.rank);
  least_rank_ = std::max(least_rank_, candidate.rank - job_.pruning.margin);
  ranking_.push_back({candidate.key(), candidates_.size()});
  candidates_.push_back(candidate);
  if (ranking_.size() >= 3 * static_cast<std::size_t>(job_.pruning.width)) keep_best();
}

void CpuSearch::keep_best() {
  std::erase_if(ranking_, [&](const Ranked& ranked) { return Prefix::rank_of(ranked.key) < least_rank_; });
  if (std::ssize(ranking_) <= job_.pruning.width) return;
  std::ranges::nth_element(ranking_, ranking_.begin() + job_.pruning.width - 1, std::greater(), &Ranked::key);
  ranking_.resize(job_.pruning.width);
  least_rank_ = Prefix::rank_of(ranking_.back().key);
}

void CpuSearch::offer_stays() {
  const float blank = reader_.emitted(job_.frame_rule.blank);
  const auto size = static_cast<std::int32_t>(beam_.size());
  std::uint32_t mask = 0;
  for (std::int32_t place = 0; place < size; ++place) {
    const Prefix& own = beam_[place];
    const float last = own.last < 0 ? -math::kInfinity<float> : reader_.emitted(own.last);
    if (last == kNever && blank == kNever) continue;
    Prefix candidate = own;
    double inflow = kNever;
    if (last > kNever) {
      if (mask == 0) {
        mask = clear_slots();
        for (std::int32_t other = 0; other < size; ++other) {
          std::uint32_t slot = beam_[other].hash & mask;
          while (slots_[slot] >= 0) slot = (slot + 1) & mask;
          slots_[slot] = other;
        }
      }
      std::uint32_t slot = own.parent_hash & mask;
      while (slots_[slot] >= 0 && !beam_[slots_[slot]].is_parent_of(own, nodes_.data())) slot = (slot + 1) & mask;
      if (const std::int32_t parent = slots_[slot]; parent >= 0) {
        inflow = beam_[parent].before(own.last);
        candidate.parent = beam_[parent].node;
        next_sibling_[place] = std::exchange(first_child_[parent], place);
      }
    }
    candidate.stay(blank, last, inflow);
    if (candidate.total > kNever) offer(candidate);
  }
}

template <class Model>
void CpuSearch::offer_extensions(Model& model) {
  for (std::size_t place = 0; place < beam_.size(); ++place) {
    const Prefix& parent = beam_[place];
    callback_.look_at(parent.node);
    for (const Emission& emission : reader_.labels()) {
      const double probability = parent.before(emission.label) + emission.log_probability;
      std::int32_t child = first_child_[place];
      while (child >= 0 && beam_[child].last != emission.label) child = next_sibling_[child];
      if (child >= 0 || probability == kNever) continue;
      Prefix candidate = parent;
      candidate.extend(emission.label, probability, job_.scorer, model);
      offer(candidate);
    }
  }
}

void CpuSearch::end_frame() {
  keep_best();
  beam_.clear();
  for (const Ranked& ranked : ranking_) beam_.push_back(candidates_[ranked.candidate]);
  if (job_.pruning.by_history && beam_.size() > 1) prune_history();
  for (Prefix& prefix : beam_) {
    if (prefix.node != kNoNodeYet) continue;
    prefix.node = static_cast<std::int32_t>(nodes_.size());
    nodes_.push_back({prefix.parent, prefix.last, frame_});
  }
  origin_ += best_rank_;
}

void CpuSearch::prune_history() {
  const std::uint32_t mask = clear_slots();
  const auto size = static_cast<std::int32_t>(beam_.size());
  std::vector<std::int32_t>& slot_of = next_sibling_;
  slot_of.resize(size);
  for (std::int32_t place = 0; place < size; ++place) {
    const Prefix& own = beam_[place];
    auto slot =
        static_cast<std::uint32_t>((own.text.history * kSpellingBase + own.text.spelling) * kSpellingBase >> 32) &
        mask;
    while (slots_[slot] >= 0 && !beam_[slots_[slot]].has_future_of(own)) slot = (slot + 1) & mask;
    if (slots_[slot] < 0 || ranking_[place].key > ranking_[slots_[slot]].key) slots_[slot] = place;
    slot_of[place] = static_cast<std::int32_t>(slot);
  }
  for (std::int32_t place = 0; place < size; ++place) {
    const std::int32_t best = slots_[slot_of[place]];
    if (best != place && beam_[place].is_dominated_by(beam_[best])) beam_[place].total = kNever;
  }
  std::erase_if(beam_, [](const Prefix& prefix) { return prefix.total == kNever; });
}

void CpuSearch::drop_unused_nodes() {
  std::vector<std::int32_t> moved_to(nodes_.size(), 0);  // At first, 1 for a node that is in use.
  for (const Prefix& prefix : beam_) moved_to[prefix.node] = moved_to[prefix.parent] = 1;
  for (std::size_t node = nodes_.size() - 1; node > 0; --node) moved_to[nodes_[node].parent] |= moved_to[node];
  moved_to[0] = 0;
  std::int32_t used = 1;
  for (std::size_t node = 1; node < nodes_.size(); ++node) {
    if (moved_to[node] == 0) continue;
    nodes_[used] = {moved_to[nodes_[node].parent], nodes_[node].label, nodes_[node].frame};
    moved_to[node] = used++;
  }
  nodes_.resize(used);
  for (Prefix& prefix : beam_) {
    prefix.node = moved_to[prefix.node];
    prefix.parent = moved_to[prefix.parent];
  }
  most_nodes_ = 2 * nodes_.size() + kSpareNodes;
  if (most_nodes_ > kMostNodes) fail(ErrorKind::out_of_memory, "BeamSearch: the hypotheses have too many labels");
}

Hypotheses CpuSearch::hypotheses() {
  if (health_ != Health::sound) return hypotheses_of(health_);
  std::vector<Prefix> finished = beam_;
  for (Prefix& prefix : finished) {
    callback_.look_at(prefix.node);
    job_.decoder->callback.score ? prefix.finish(job_.scorer, callback_) : prefix.finish(job_.scorer, job_.ngrams);
  }
  const auto end = finished.begin() + std::min<std::int64_t>(job_.n_best, std::ssize(finished));
  std::partial_sort(finished.begin(), end, finished.end(),
                    [&](const Prefix& a, const Prefix& b) { return a.comes_before(b, nodes_.data()); });
  Hypotheses results;
  for (const Prefix& prefix : std::span(finished.begin(), end)) {
    std::vector<std::int32_t> labels;
    std::vector<std::int32_t> found_at;
    for (std::int32_t node = prefix.node; node != 0; node = nodes_[node].parent) {
      labels.push_back(nodes_[node].label);
      if (job_.word_times) found_at.push_back(nodes_[node].frame);
    }
    std::ranges::reverse(labels);
    std::ranges::reverse(found_at);
    Hypothesis& result = results.emplace_back(job_.hypothesis_of(prefix, std::move(labels)));
    if (job_.word_times)
      result.words =
          timed_words(job_.decoder->vocabulary, result.labels, kept_frames_.align(result.labels, found_at));
  }
  return results;
}

}  // namespace ndrt::detail::beam
