#include <ndrt/runtime/warnings.h>

#include <atomic>
#include <cstdio>

#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

/// None is ever destroyed: another thread may be inside it, and a destructor may warn during exit.
struct Handler {
  WarningHandler call;
  const Handler* replaced;
};

constinit std::atomic<const Handler*> latest = nullptr;

}  // namespace

WarningHandler set_warning_handler(WarningHandler handler) {
  auto* added = new Handler{std::move(handler), latest};
  while (!latest.compare_exchange_weak(added->replaced, added)) {
  }
  return added->replaced == nullptr ? nullptr : added->replaced->call;
}

void detail::warn(std::string_view message) noexcept {
  if (const Handler* handler = latest; handler != nullptr && handler->call) {
    static_cast<void>(status_of([&] { handler->call(message); }));
  } else {
    std::fprintf(stderr, "ndrt: warning: %.*s\n", static_cast<int>(message.size()), message.data());
  }
}

}  // namespace ndrt
