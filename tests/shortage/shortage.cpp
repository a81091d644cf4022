#include "tests/shortage/shortage.h"

#include <ndrt/runtime/memory.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "tests/support/gpu_tools.h"

namespace ndrt::test {
namespace {

constinit std::atomic<bool> is_on = false;
constinit Resource scarce = Resource::heap;
constinit bool is_lasting = false;
constinit std::atomic<std::int64_t> left = 0;
constinit std::atomic<std::int64_t> blocks = 0;

bool is_refused(Resource resource) {
  if (!is_on || resource != scarce) return false;
  const std::int64_t before = left--;
  return is_lasting ? before <= 0 : before == 0;
}

void* take(Resource resource, std::size_t bytes) {
  if (is_refused(resource)) return nullptr;
  ++blocks;
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void give_back(void* memory) {
  if (memory != nullptr) --blocks;
  std::free(memory);
}

bool disk_is_full() {
  if (!is_refused(Resource::disk)) return false;
  errno = ENOSPC;
  return true;
}

}  // namespace

Shortage::Shortage(Resource resource, std::int64_t granted, bool lasts) {
  scarce = resource;
  is_lasting = lasts;
  left = granted;
  is_on = true;
}

Shortage::~Shortage() { is_on = false; }

bool Shortage::was_felt() { return left < 0; }

LimitedPool::LimitedPool(Context context) : context_(context) {
  set_allocator(cpu(), {[](std::size_t bytes, StreamHandle) { return take(Resource::arrays, bytes); },
                        [](void* memory, std::size_t, StreamHandle) { give_back(memory); }});
#if NDRT_WITH_CUDA
  if (!context.is_gpu()) return;
  set_allocator(context, {[](std::size_t bytes, StreamHandle stream) -> void* {
                            if (is_refused(Resource::arrays)) return nullptr;
                            ++blocks;
                            return allocate_on_stream(stream, bytes);
                          },
                          [](void* memory, std::size_t, StreamHandle stream) {
                            --blocks;
                            free_on_stream(stream, memory);
                          }});
#endif
}

LimitedPool::~LimitedPool() {
  set_allocator(cpu(), {});
  set_allocator(context_, {});
}

std::int64_t live_blocks() { return blocks; }

}  // namespace ndrt::test

using ndrt::test::Resource;

void* operator new(std::size_t bytes) {
  if (void* memory = ndrt::test::take(Resource::heap, bytes)) return memory;
  throw std::bad_alloc();
}

// The standard library's other forms call the first two, but a sanitizer's do not.
void operator delete(void* memory) noexcept { ndrt::test::give_back(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void operator delete[](void* memory) noexcept { operator delete(memory); }
void operator delete[](void* memory, std::size_t /*bytes*/) noexcept { operator delete(memory); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return ndrt::test::take(Resource::heap, bytes);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.

ssize_t pwrite(int file, const void* data, std::size_t bytes, off_t offset) {
  return ndrt::test::disk_is_full() ? -1 : syscall(SYS_pwrite64, file, data, bytes, offset);
}

// It does not wait for the disk, since these tests save thousands of times.
int fsync(int /*file*/) { return ndrt::test::disk_is_full() ? -1 : 0; }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
