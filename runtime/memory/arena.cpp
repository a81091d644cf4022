#include "runtime/internal/arena.h"

#include <utility>

namespace ndrt::detail {
namespace {

constinit thread_local Arena* innermost = nullptr;

}  // namespace

Arena::Arena(Context context, void* memory, std::int64_t bytes)
    : context_(context), next_(memory), left_(bytes), outer_(std::exchange(innermost, this)) {}

Arena::~Arena() { innermost = outer_; }

bool Arena::serve(Storage& storage, std::int64_t bytes) {
  constexpr std::size_t kAlignment = 256;
  Arena* arena = innermost;
  if (arena == nullptr || arena->context_ != storage.context) return false;
  if (std::align(kAlignment, bytes, arena->next_, arena->left_) == nullptr) return false;
  storage.data = static_cast<std::byte*>(arena->next_);
  storage.is_borrowed = true;
  arena->next_ = storage.data + bytes;
  arena->left_ -= bytes;
  return true;
}

}  // namespace ndrt::detail
