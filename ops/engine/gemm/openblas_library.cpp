// Opening OpenBLAS, which reads its settings from the environment as it loads, and starts its threads then.

#include "ops/engine/gemm/openblas_library.h"

#include <ndrt/runtime/detail/cpu.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>
#include <thread>

#include "runtime/internal/package_folders.h"
#include "runtime/internal/reentry.h"

namespace ndrt::detail {
namespace {

/// What each of its callers and threads takes: 128 MiB and a little on x86-64, which has the largest.
constexpr std::size_t kBufferBytes = 129 << 20;

bool has_room_for(std::size_t buffers) {
  const std::size_t bytes = buffers * kBufferBytes;
  void* const trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/// Whether the process can afford its threads, which only an embedder would use, and a buffer for each.
bool can_afford_its_threads() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) return false;
  }
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  return has_room_for(cores + 2) && count_spare_threads(cores) == cores;
}

/// An environment variable that has another value while this lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    setenv(name, value, 1);
  }
  ~ScopedVariable() { before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// Null if this CPU has nothing better than the fallback.
const char* best_core() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return "SkylakeX";
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "Haswell";
#endif
  return nullptr;
}

/// Up to 0.3.24, OpenBLAS takes a newer Intel CPU than it knows for a Pentium 4, and is up to six times slower.
bool has_fallen_back(const SharedLibrary& library) {
  const char* (*core_name)() = nullptr;
  return std::getenv("OPENBLAS_CORETYPE") == nullptr && library.find(core_name, "openblas_get_corename") &&
         std::string_view(core_name()) == "Prescott";
}

SharedLibrary open_library() {
  std::optional<ScopedVariable> for_pthreads;
  std::optional<ScopedVariable> for_openmp;
  if (!can_afford_its_threads()) {
    for_pthreads.emplace("OPENBLAS_NUM_THREADS", "1");
    for_openmp.emplace("OMP_NUM_THREADS", "1");
  }
  const auto open = [] {
    return SharedLibrary{prefer_conda("libopenblas.so.0").c_str(), "libopenblas.so.0", "libopenblas.so"};
  };
  SharedLibrary library = open();
  if (best_core() == nullptr || !has_fallen_back(library)) return library;
  // If the embedder has opened OpenBLAS too, the library stays loaded and keeps its kernels.
  library.close();
  const ScopedVariable core("OPENBLAS_CORETYPE", best_core());
  return open();
}

/// OpenBLAS ends the process when its table of buffers is full. The table has 2 * MAX_THREADS entries, and at
/// least 50. OpenBLAS's own threads may take half, and each caller takes one.
int count_safe_callers(const SharedLibrary& library) {
  constexpr int kLeast = 24;
  constexpr const char* kKey = "MAX_THREADS=";
  const char* (*get_config)() = nullptr;
  const char* found = library.find(get_config, "openblas_get_config") ? std::strstr(get_config(), kKey) : nullptr;
  return found == nullptr ? kLeast
                          : std::clamp(std::atoi(found + std::strlen(kKey)), kLeast, OpenBlas::kMostCallers);
}

bool runs_avx2_kernels(const SharedLibrary& library) {
  const char* (*get_config)() = nullptr;
  return library.find(get_config, "openblas_get_config") &&
         (std::strstr(get_config(), " Haswell") != nullptr || std::strstr(get_config(), " Zen") != nullptr);
}

}  // namespace

// A buffer's room each for the code, for what the OpenMP build maps as it loads, and for the first caller.
bool OpenBlas::has_room_to_open() { return has_room_for(3); }

OpenBlas::OpenBlas() {
  const SharedLibrary library = open_library();
  int (*get_build)() = nullptr;
  if (library.find(get_build, "openblas_get_parallel")) build = static_cast<Build>(get_build());
  // The serial build hands out its buffers without a lock.
  if (build != Build::serial) most_callers = count_safe_callers(library);
  const bool is_openmp = build == Build::openmp;
  usable = library.find(sgemm, "cblas_sgemm") && library.find(dgemm, "cblas_dgemm") &&
           library.find(set_threads, is_openmp ? "omp_set_num_threads" : "openblas_set_num_threads") &&
           library.find(get_threads, is_openmp ? "omp_get_max_threads" : "openblas_get_num_threads");
  is_limited_to_avx2 = runs_avx2_kernels(library);
  if (library.find(return_buffer_, "blas_memory_free")) library.find(take_buffer_, "blas_memory_alloc");
  if (usable && build == Build::pthreads) library.find(run_on_threads_, "gotoblas_pthread");
  await_threads();
}

void OpenBlas::await_threads() const {
  if (run_on_threads_ == nullptr || get_threads() == 1) return;
  std::atomic<int> missing = get_threads();
  // Each waits for the rest, so that no thread serves twice.
  const auto arrive = [](void* argument) {
    auto& count = *static_cast<std::atomic<int>*>(argument);
    --count;
    wait_at_most(std::chrono::seconds(1), [&] { return count == 0; });
  };
  run_on_threads_(missing, arrive, &missing, 0);
}

bool OpenBlas::is_stuck() const {
  if (take_buffer_ == nullptr) return false;
  static constinit std::atomic<bool> has_passed = false;
  const auto pass_lock = [](void* argument) -> void* {
    const auto& blas = *static_cast<const OpenBlas*>(argument);
    blas.return_buffer_(blas.take_buffer_(0));
    has_passed = true;
    return nullptr;
  };
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, pass_lock, const_cast<OpenBlas*>(this)) != 0) return false;
  pthread_detach(thread);
  wait_at_most(std::chrono::seconds(1), [] { return has_passed.load(); });
  return !has_passed;
}

int OpenBlas::map_buffers(int mapped, int callers) const {
  // As much again is left for the program.
  while (callers > mapped && !has_room_for(2 * static_cast<std::size_t>(callers - mapped))) --callers;
  if (take_buffer_ == nullptr) return callers;
  // OpenBLAS keeps each buffer that it has mapped, and maps another only when all are taken.
  std::array<void*, kMostCallers> buffers{};
  for (int i = 0; i < callers; ++i) buffers[i] = take_buffer_(0);
  for (int i = 0; i < callers; ++i) return_buffer_(buffers[i]);
  return callers;
}

}  // namespace ndrt::detail
