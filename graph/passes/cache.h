#pragma once

// What a model's plans share: folded constants and packed weights. An entry lasts as long as a plan holds it.

#include <memory>
#include <string>
#include <unordered_map>

#include "runtime/internal/reentry.h"

namespace ndrt::detail::plan {

/// Guards every cache and list of plans, for a few steps at a time. A fork leaves it free.
OwnedLock& model_lock();

class Cache {
 public:
  /// Null if there is none. A key always has the same type.
  template <class T>
  std::shared_ptr<const T> find(const std::string& key) {
    return std::static_pointer_cast<const T>(exchange(key, nullptr));
  }

  /// Gives another thread's entry, if that came first.
  template <class T>
  std::shared_ptr<const T> insert(const std::string& key, T entry) {
    return std::static_pointer_cast<const T>(exchange(key, std::make_shared<const T>(std::move(entry))));
  }

 private:
  std::shared_ptr<const void> exchange(const std::string& key, const std::shared_ptr<const void>& offered);

  std::unordered_map<std::string, std::weak_ptr<const void>> entries_;
  std::size_t next_sweep_ = 0;
};

}  // namespace ndrt::detail::plan
