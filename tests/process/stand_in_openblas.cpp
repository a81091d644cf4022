// Stands in for the builds of OpenBLAS that are no dependency of ours. STAND_IN_BUILD is what it says it is.

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>

namespace {

std::string variable(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : value;
}

/// As an old one on a new CPU.
const std::string core = [] {
  // What another thread of the program may do while it loads.
  setenv("STAND_IN_LOADS", (variable("STAND_IN_LOADS", "") + "x").c_str(), 1);
  return variable("OPENBLAS_CORETYPE", "Prescott");
}();

std::atomic<int> callers = 0;
std::atomic<int> most_callers = 0;
std::atomic<int> threads = 4;
std::atomic<int> threads_in_product = 0;
thread_local int openmp_threads = 4;
std::mutex buffers_mutex;

[[gnu::destructor]] void shut_down() { const std::lock_guard held(buffers_mutex); }

/// If the program handles SIGINT, it comes at the worst moment.
void interrupt_under_lock() {
  const std::lock_guard held(buffers_mutex);
  struct sigaction action = {};
  sigaction(SIGINT, nullptr, &action);
  if (std::getenv("STAND_IN_INTERRUPTS") != nullptr && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
    std::raise(SIGINT);
}

}  // namespace

extern "C" {

int openblas_get_parallel() { return std::stoi(variable("STAND_IN_BUILD", "1")); }
const char* openblas_get_corename() { return core.c_str(); }
int openblas_get_num_threads() { return threads; }
void openblas_set_num_threads(int count) { threads = count; }
int omp_get_max_threads() { return openmp_threads; }
void omp_set_num_threads(int count) { openmp_threads = count; }

void* blas_memory_alloc(int) {
  const std::lock_guard held(buffers_mutex);
  return nullptr;
}
void blas_memory_free(void*) {}

int stand_in_most_callers() { return most_callers; }
int stand_in_threads_in_product() { return threads_in_product; }

/// For matrices that are row-major and not transposed.
void cblas_sgemm(int, int, int, int rows, int columns, int terms, float, const float* a, int a_stride,
                 const float* b, int b_stride, float, float* c, int c_stride) {
  if (const int now = ++callers; now > most_callers) most_callers = now;
  threads_in_product = openblas_get_parallel() == 2 ? openmp_threads : threads.load();
  interrupt_under_lock();
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      float& sum = c[i * c_stride + j] = 0;
      for (int k = 0; k < terms; ++k) sum += a[i * a_stride + k] * b[k * b_stride + j];
    }
  }
  --callers;
}

void cblas_dgemm() { std::abort(); }
}
