// The kernel in which a block searches one utterance from start to end, with a thread to each candidate.

#include <ndrt/runtime/launch.cuh>

#include "decoding/search/gpu_frames.cuh"

namespace ndrt::detail::beam {
namespace {

/// What the threads of a block tell each other about a round of candidates. Rounds take turns with the counters, so
/// that one is cleared while the other may still be read.
struct Round {
  std::uint64_t keys[kMostThreads];
  int offered[2];
  int survivors[2];
};

/// One thread's part in the search of one utterance. A beam is sorted by key. A hypothesis that was pruned for its
/// history keeps its place, with a probability of 0.
class BlockSearch {
 public:
  __device__ BlockSearch(const Arguments& arguments, Prefix* beams, Round& round)
      : job_(arguments.job),
        round_(round),
        nodes_(arguments.nodes + blockIdx.x * arguments.nodes_per_sample),
        beam_(beams),
        kept_(beam_ + job_.pruning.width),
        spare_(kept_ + job_.pruning.width) {
    if (threadIdx.x != 0) return;
    nodes_[0] = {0, -1, 0};
    beam_[0] = Prefix::empty(job_.scorer);
    round.offered[0] = 0;
  }

  __device__ void take_blank_frame(float blank) {
    for (int place = threadIdx.x; place < size_; place += blockDim.x) beam_[place].stay_in_blank(blank);
    origin_ += blank;
  }

  __device__ void take_frame(int frame, float blank, const Emission* labels, int count) {
    __syncthreads();
    // The hypotheses that stay have whole warps, since extending one takes other code.
    const int stays = round_up(size_, kLanes);
    const unsigned candidates = stays + static_cast<unsigned>(size_) * count;
    kept_size_ = 0;
    for (unsigned first = 0; first < candidates; first += blockDim.x) {
      const unsigned own = first + threadIdx.x;
      Prefix candidate;
      bool is_offered = false;
      if (own < size_) {
        is_offered = stay(own, blank, labels, count, candidate);
      } else if (own >= stays && own < candidates) {
        is_offered = extend((own - stays) % size_, labels[(own - stays) / size_], candidate);
      }
      merge(candidate, is_offered);
    }
    swap(beam_, kept_);
    size_ = kept_size_;
    origin_ += beam_[0].rank;
    for (int place = threadIdx.x; place < size_; place += blockDim.x) {
      Prefix& own = beam_[place];
      if (own.node == kNoNodeYet) {
        own.node = 1 + frame * job_.pruning.width + place;
        nodes_[own.node] = {own.parent, own.last, frame};
      }
      if (job_.pruning.by_history) prune_for_history(place);
    }
    if (job_.pruning.by_history) __syncthreads();
  }

  __device__ void write(Health health, GpuResult* results, std::int32_t* labels) {
    for (std::int64_t i = threadIdx.x; i < std::int64_t{job_.n_best} * job_.longest; i += blockDim.x) labels[i] = 0;
    for (int i = threadIdx.x; i < job_.n_best; i += blockDim.x) {
      memset(&results[i], 0, sizeof(GpuResult));
      results[i].length = -1;
      results[i].health = health;
    }
    for (int place = threadIdx.x; place < size_; place += blockDim.x) beam_[place].finish(job_.scorer, job_.ngrams);
    __syncthreads();
    for (int place = threadIdx.x; place < size_; place += blockDim.x) {
      const Prefix& own = beam_[place];
      if (own.total == kNever) continue;
      int ahead = 0;
      for (int other = 0; other < size_; ++other) ahead += beam_[other].comes_before(own, nodes_) ? 1 : 0;
      if (ahead >= job_.n_best) continue;
      int length = 0;
      for (int node = own.node; node != 0; node = nodes_[node].parent)
        labels[std::int64_t{ahead} * job_.longest + length++] = nodes_[node].label;
      results[ahead].prefix = own;
      results[ahead].length = length;
    }
  }

 private:
  static __device__ void swap(Prefix*& a, Prefix*& b) {
    Prefix* const first = a;
    a = b;
    b = first;
  }

  /// The place of a hypothesis with this hash that passes `test`, or -1. The inner loop has no branch, so its loads
  /// overlap.
  template <class Test>
  __device__ int find(std::uint32_t hash, const Test& test) const {
    for (int end = size_; end > 0;) {
      int found = -1;
#pragma unroll 8
      for (int place = 0; place < end; ++place) found = beam_[place].hash == hash ? place : found;
      if (found < 0 || test(beam_[found])) return found;
      end = found;
    }
    return -1;
  }

  __device__ bool stay(int place, float blank, const Emission* labels, int count, Prefix& candidate) const {
    candidate = beam_[place];
    int low = 0;
    for (int high = count - 1; low < high;) {
      const int middle = (low + high) / 2;
      if (labels[middle].label < candidate.last) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    const bool repeats = labels[low].label == candidate.last;
    double inflow = kNever;
    if (repeats) {
      const int parent =
          find(candidate.parent_hash, [&](const Prefix& other) { return other.is_parent_of(candidate, nodes_); });
      if (parent >= 0) {
        inflow = beam_[parent].before(candidate.last);
        candidate.parent = beam_[parent].node;
      }
    }
    candidate.stay(blank, repeats ? labels[low].log_probability : -math::kInfinity<float>, inflow);
    return candidate.total > kNever;
  }

  __device__ bool extend(int place, Emission emission, Prefix& candidate) const {
    candidate = beam_[place];
    const double probability = candidate.before(emission.label) + emission.log_probability;
    const auto is_child = [&](const Prefix& other) {
      return other.last == emission.label && candidate.is_parent_of(other, nodes_);
    };
    if (probability == kNever || find(hash_with(candidate.hash, emission.label), is_child) >= 0) return false;
    candidate.extend(emission.label, probability, job_.scorer, job_.ngrams);
    return true;
  }

  /// Merges each thread's candidate into those that have been kept. Each finds its place by counting the better
  /// ones.
  __device__ void merge(Prefix& candidate, bool is_offered) {
    std::uint64_t key = 0;
    int slot = 0;
    if (is_offered) {
      candidate.set_rank(origin_);
      key = candidate.key();
      is_offered = kept_size_ < job_.pruning.width || key > kept_[kept_size_ - 1].key();
    }
    if (is_offered) round_.keys[slot = atomicAdd(&round_.offered[turn_], 1)] = key;
    if (threadIdx.x == 0) round_.offered[turn_ ^ 1] = round_.survivors[turn_] = 0;
    __syncthreads();
    const int offered = round_.offered[turn_];
    if (offered > 0) {
      if (is_offered) place(candidate, key, kept_ahead_of(key), slot, offered);
      for (int i = threadIdx.x; i < kept_size_; i += blockDim.x) place(kept_[i], kept_[i].key(), i, 0, offered);
    }
    __syncthreads();
    if (offered > 0) {
      kept_size_ = round_.survivors[turn_];
      swap(kept_, spare_);
    }
    turn_ ^= 1;
  }

  __device__ int kept_ahead_of(std::uint64_t key) const {
    int low = 0;
    for (int high = kept_size_; low < high;) {
      const int middle = (low + high) / 2;
      if (kept_[middle].key() >= key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  /// Of equal keys, those before `slot` come first.
  __device__ void place(const Prefix& prefix, std::uint64_t key, int ahead, int slot, int offered) const {
    std::uint32_t best = kept_size_ > 0 ? kept_[0].key() >> 32 : 0;
#pragma unroll 8
    for (int i = 0; i < offered; ++i) {
      const std::uint64_t other = round_.keys[i];
      best = max(best, static_cast<std::uint32_t>(other >> 32));
      ahead += other > key - (i < slot ? 1 : 0) ? 1 : 0;
    }
    const float least_rank = Prefix::rank_of(std::uint64_t{best} << 32) - job_.pruning.margin;
    if (ahead >= job_.pruning.width || prefix.rank < least_rank) return;
    spare_[ahead] = prefix;
    atomicAdd(&round_.survivors[turn_], 1);
  }

  /// The best hypothesis with each future is never written to, so threads need not wait for each other.
  __device__ void prune_for_history(int place) const {
    Prefix& own = beam_[place];
    const Prefix copy = {.text = own.text, .last = own.last};
    int best = place;
#pragma unroll 4
    for (int other = place - 1; other >= 0; --other) best = beam_[other].has_future_of(copy) ? other : best;
    if (best != place && own.is_dominated_by(beam_[best])) own.in_blank = own.in_label = own.total = kNever;
  }

  const GpuJob& job_;
  Round& round_;
  Node* nodes_;
  Prefix* beam_;
  Prefix* kept_;
  Prefix* spare_;
  int size_ = 1;
  int kept_size_ = 0;
  int turn_ = 0;
  double origin_ = 0;
};

template <bool InShared>
__global__ void __launch_bounds__(kMostThreads, 2) beam_search_kernel(const __grid_constant__ Arguments arguments) {
  extern __shared__ Prefix shared_beams[];
  __shared__ Round round;
  const std::int64_t sample = blockIdx.x;
  const std::int64_t first_prefix = sample * kBeamsPerBlock * arguments.job.pruning.width;
  BlockSearch search(arguments, InShared ? shared_beams : arguments.beams + first_prefix, round);
  const auto frames = static_cast<int>(arguments.frames[sample]);
  int worst = 0;
  Emission next = frames > 0 ? *arguments.frame_of(sample, 0) : Emission{};
  for (int frame = 0; frame < frames; ++frame) {
    const Emission head = next;
    if (frame + 1 < frames) next = *arguments.frame_of(sample, frame + 1);
    worst = max(worst, -head.label);
    if (worst > 0) continue;
    if (head.label == 0) {
      search.take_blank_frame(head.log_probability);
    } else {
      search.take_frame(frame, head.log_probability, arguments.frame_of(sample, frame) + 1, head.label);
    }
  }
  const std::int64_t first = sample * arguments.job.n_best;
  search.write(static_cast<Health>(worst), arguments.results + first,
               arguments.labels + first * arguments.job.longest);
}

template <class T>
const T* table_of(const KernelCall& call, GpuInput input) {
  return call.has_input(input) ? reinterpret_cast<const T*>(address(call.input(input))) : nullptr;
}

template <class T>
T* output_of(const KernelCall& call, GpuOutput output) {
  return reinterpret_cast<T*>(address(call.output(output)));
}

}  // namespace

void launch_search(const KernelCall& call) {
  GpuJob job = call.options<GpuJob>();
  job.scorer.tokens = table_of<Token>(call, kTokens);
  job.scorer.bytes = table_of<char>(call, kBytes);
  job.scorer.lexicon.entries = table_of<LexiconEntry>(call, kLexicon);
  job.scorer.hotwords.table = table_of<std::int32_t>(call, kHotwords);
  const std::int64_t samples = call.input(kFrames).shape()[1];
  const Arguments arguments{job,
                            Rows::of(call.input(kEmissions)),
                            samples,
                            call.input(kFrames).data<std::int64_t>(),
                            output_of<GpuResult>(call, kResults),
                            output_of<std::int32_t>(call, kLabels),
                            output_of<Emission>(call, kLists),
                            output_of<Node>(call, kNodes),
                            call.output(kNodes).shape()[1],
                            output_of<Prefix>(call, kBeams)};
  const dim3 rows(ceil_div(job.longest, kMostThreads / kLanes),
                  static_cast<unsigned>(smaller<std::int64_t>(samples, 65535)));
  launch(list_labels_kernel, {rows, kMostThreads}, call.stream(), arguments);

  LaunchShape shape{static_cast<unsigned>(samples), job.pruning.width <= kLanes ? kMostThreads / 2U : kMostThreads};
  if (call.output(kBeams).size() > 0) return launch(beam_search_kernel<false>, shape, call.stream(), arguments);
  shape.shared_bytes = sizeof(Prefix) * kBeamsPerBlock * job.pruning.width;
  launch(beam_search_kernel<true>, shape, call.stream(), arguments);
}

}  // namespace ndrt::detail::beam
