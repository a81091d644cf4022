// Convolutions on oneDNN: when it may be called, on which threads, and which of its primitives are kept.

#include <ndrt/runtime/detail/cpu.h>
#include <omp.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "ops/convolution/cpu/onednn_pass.h"
#include "runtime/internal/lifecycle.h"
#include "runtime/internal/settings.h"

namespace ndrt::detail {
namespace {

constinit OwnedLock entry_lock;  ///< While it is held, no call starts. It also guards the cache.
constinit std::atomic<int> callers = 0;
constinit std::atomic<bool> is_exiting = false;
/// A destructor that finds this flag set has interrupted a call, and gets our own GEMM.
constinit thread_local std::atomic<bool> is_calling = false;

bool has_no_other_caller() { return callers <= (is_calling ? 1 : 0); }

/// oneDNN has locks of its own, which a child must find free.
[[gnu::constructor]] void stop_calls_before_fork() {
  const auto stop = [] {
    entry_lock.lock_unless_mine();
    wait_until(has_no_other_caller);
  };
  const auto resume = [] { entry_lock.unlock(); };
  on_fork(ForkStep::onednn, {stop, resume, resume});
}

void stop_calls_at_exit(int /*status*/) {
  is_exiting = true;
  // A signal may have interrupted a thread that the others wait for.
  wait_at_most(std::chrono::seconds(10), has_no_other_caller);
}

/// Needs entry_lock, so that no fork finds it half open.
const OneDnn& library() {
  return made_once([] {
    const OneDnn opened;
    on_exit(ExitStep::onednn, stop_calls_at_exit);
    return opened;
  });
}

/// OpenMP ends the process if it is refused a thread, so oneDNN is offered only those that our own loops have got.
class TeamScope {
 public:
  TeamScope() {
    parallel_for(num_threads(), 1, [this](std::int64_t, std::int64_t) { ++size_; });
    omp_set_num_threads(size_);
  }
  ~TeamScope() { omp_set_num_threads(embedders_threads_); }
  TeamScope(const TeamScope&) = delete;
  TeamScope& operator=(const TeamScope&) = delete;

  int size() const { return size_; }

 private:
  int embedders_threads_ = omp_get_max_threads();
  std::atomic<int> size_ = 0;
};

/// The passes that were used last. Needs entry_lock.
class Cache {
 public:
  /// The last two are whether there is a bias, and the count of threads.
  using Key = std::tuple<ConvolutionPass, ConvolutionShape, bool, int>;

  std::shared_ptr<const OneDnnPass> find_or_make(const Key& key) {
    auto entry = entries_.find(key);
    if (entry == entries_.end()) {
      if (entries_.size() == kMostEntries)
        entries_.erase(std::ranges::min_element(entries_, {}, [](const auto& kept) { return kept.second.used; }));
      const auto& [pass, shape, has_bias, threads] = key;
      entry = entries_.emplace(key, Entry{std::make_shared<OneDnnPass>(library(), pass, shape, has_bias)}).first;
      ++made_;
    }
    entry->second.used = ++uses_;
    return entry->second.pass;
  }

  std::int64_t made() const { return made_; }

 private:
  static constexpr std::size_t kMostEntries = 512;

  struct Entry {
    std::shared_ptr<const OneDnnPass> pass;
    std::int64_t used = 0;
  };

  std::map<Key, Entry> entries_;
  std::int64_t uses_ = 0;
  std::int64_t made_ = 0;
};

/// Exit and fork wait for it.
class Call {
 public:
  Call() { ++callers; }
  ~Call() { --callers; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
};

/// Only oneDNN's forward pass takes one.
void add_bias(const ConvolutionShape& shape, float* x, const float* bias) {
  const std::int64_t channels = shape.channels;
  const std::int64_t plane = shape.input[0] * shape.input[1] * shape.input[2];
  const std::int64_t length = shape.channels_last ? channels : plane;
  parallel_for(shape.batch * channels * plane / length, grain_for(length),
               [&](std::int64_t begin, std::int64_t end) {
                 vectorized([&] {
                   for (std::int64_t i = begin; i < end; ++i) {
                     float* const line = x + i * length;
                     if (shape.channels_last) {
                       for (std::int64_t j = 0; j < length; ++j) line[j] += bias[j];
                     } else {
                       for (const float added = bias[i % channels]; float& value : std::span(line, length))
                         value += added;
                     }
                   }
                 });
               });
}

std::optional<std::int64_t> workspace(ConvolutionPass /*pass*/, const ConvolutionShape& shape, DType dtype,
                                      Context /*context*/) {
  // oneDNN's kernels count bytes in 32 bits, with the channels rounded up to a vector.
  constexpr double kMostElements = 1 << 29;
  const auto fits = [](std::int64_t count, std::int64_t channels, const ConvolutionShape::Spatial& extents) {
    double elements = static_cast<double>(count) * static_cast<double>(round_up(channels, 16));
    for (const std::int64_t extent : extents) elements *= static_cast<double>(extent);
    return elements < kMostElements;
  };
  const auto is_modest = [](const ConvolutionShape::Spatial& steps) { return std::ranges::max(steps) < 1 << 14; };
  if (dtype != DType::float32 || !is_modest(shape.stride) || !is_modest(shape.dilate) || !is_modest(shape.pad) ||
      !fits(shape.batch, shape.channels, shape.input) || !fits(shape.batch, shape.filters, shape.output) ||
      !fits(shape.filters, shape.channels / shape.groups, shape.kernel)) {
    return std::nullopt;
  }
  // For these, release 2.6 gives a wrong gradient of the weight, and 3.13 writes past its scratchpad.
  constexpr ConvolutionShape::Spatial kOnes = {1, 1, 1};
  if (shape.channels_last && shape.kernel == kOnes && shape.stride != kOnes &&
      shape.channels / shape.groups % 16 != 0) {
    return std::nullopt;
  }
  // What it needs depends on the threads, so it takes that from the pool.
  return 0;
}

bool run(const KernelCall& /*call*/, ConvolutionPass pass, const ConvolutionShape& shape,
         const ConvolutionOperands& operands) {
  if (is_calling || is_exiting) return false;
  const Inside calling(is_calling);
  const bool adds_bias = operands.bias != nullptr && pass == ConvolutionPass::forward;
  {
    const TeamScope team;
    std::optional<Call> call;
    std::shared_ptr<const OneDnnPass> prepared;
    bool may_make_statics = false;
    {
      const ReentrantGuard held(entry_lock);
      call.emplace();
      if (is_exiting) return false;
      static Cache& cache = *new Cache;
      const std::int64_t before = cache.made();
      prepared = cache.find_or_make({pass, shape, adds_bias, team.size()});
      may_make_statics = cache.made() > before && before < 1000;
    }
    if (prepared->is_usable()) {
      prepared->run({address(*operands.x), address(*operands.weight), address(*operands.y),
                     adds_bias ? address(*operands.bias) : nullptr});
    }
    // oneDNN makes its tables when it first needs them, and exit must stop our calls before it destroys them.
    if (may_make_statics) run_earlier_at_exit(ExitStep::onednn);
    if (!prepared->is_usable()) return false;
  }
  if (operands.bias != nullptr && pass == ConvolutionPass::data)
    add_bias(shape, reinterpret_cast<float*>(address(*operands.x)), operands.bias->data<float>());
  return true;
}

}  // namespace

const ConvolutionBackend* onednn_backend() {
  static constexpr ConvolutionBackend kBackend = {workspace, run, true};
  if (!settings().use_blas || is_exiting) return nullptr;
  const ReentrantGuard held(entry_lock);
  return library().is_usable() ? &kBackend : nullptr;
}

}  // namespace ndrt::detail
