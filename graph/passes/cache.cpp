#include "graph/passes/cache.h"

#include "runtime/internal/lifecycle.h"

namespace ndrt::detail::plan {
namespace {

constinit OwnedLock lock;

}  // namespace

OwnedLock& model_lock() {
  return *made_once([] {
    hold_over_fork<lock>(ForkStep::models);
    return &lock;
  });
}

std::shared_ptr<const void> Cache::exchange(const std::string& key, const std::shared_ptr<const void>& offered) {
  const ReentrantGuard guard(model_lock());
  if (entries_.size() >= next_sweep_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    next_sweep_ = 2 * entries_.size() + 1024;
  }
  std::weak_ptr<const void>& entry = entries_[key];
  if (std::shared_ptr<const void> found = entry.lock()) return found;
  entry = offered;
  return offered;
}

}  // namespace ndrt::detail::plan
