// A stand-in for NCCL that lets ranks share a GPU. They meet in the folder STAND_IN_NCCL, and while that holds a
// file named "broken", a call queues a kernel that waits until the communicator is aborted, as NCCL's own would.

#include <cuda_runtime.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

struct Id {
  char bytes[128];
};

namespace {

constexpr int kUint64 = 5;
constexpr int kFloat32 = 7;
constexpr int kInvalidArgument = 4;
constexpr int kRemoteError = 6;

const std::filesystem::path folder = std::getenv("STAND_IN_NCCL");
int ranks = 0;
int own_rank = 0;
int calls = 0;
volatile int* is_aborted = nullptr;
std::atomic<bool> has_failed = false;

__global__ void wait_for_abort(volatile int* flag) {
  while (*flag == 0) __nanosleep(10000);
}

/// Replaces `data` by what `combine(total, part, rank)` makes of every rank's.
template <class T, class Combine>
int exchange(void* data, std::size_t count, cudaStream_t stream, const Combine& combine) {
  if (exists(folder / "broken")) {
    wait_for_abort<<<1, 1, 0, stream>>>(is_aborted);
    // Late enough for the host to be waiting by then.
    std::thread([] {
      std::this_thread::sleep_for(std::chrono::milliseconds(300));
      has_failed = true;
    }).detach();
    return 0;
  }
  const auto path_of = [call = ++calls](int rank) {
    return folder / (std::to_string(call) + "." + std::to_string(rank));
  };
  const auto bytes = static_cast<std::streamsize>(count * sizeof(T));
  std::vector<T> part(count);
  std::vector<T> total(count);
  cudaMemcpyAsync(part.data(), data, bytes, cudaMemcpyDefault, stream);
  cudaStreamSynchronize(stream);
  std::ofstream(path_of(-1 - own_rank)).write(reinterpret_cast<char*>(part.data()), bytes);
  rename(path_of(-1 - own_rank), path_of(own_rank));
  for (int rank = 0; rank < ranks; ++rank) {
    while (!exists(path_of(rank))) std::this_thread::yield();
    std::ifstream(path_of(rank)).read(reinterpret_cast<char*>(part.data()), bytes);
    for (std::size_t i = 0; i < count; ++i) combine(total[i], part[i], rank);
  }
  cudaMemcpyAsync(data, total.data(), bytes, cudaMemcpyDefault, stream);
  return cudaStreamSynchronize(stream);
}

}  // namespace

extern "C" {

int ncclGetUniqueId(Id*) { return 0; }
int ncclCommAbort(void*) { return *is_aborted = 1, 0; }
int ncclCommGetAsyncError(void*, int* status) { return *status = has_failed ? kRemoteError : 0, 0; }
const char* ncclGetErrorString(int) { return "a rank has gone"; }
const char* ncclGetLastError(void*) { return ""; }

int ncclCommInitRank(void** comm, int size, Id, int rank) {
  ranks = size;
  own_rank = rank;
  *comm = &ranks;
  cudaHostAlloc(const_cast<int**>(&is_aborted), sizeof(int), cudaHostAllocMapped);
  *is_aborted = 0;
  // Loading a kernel waits for the GPU.
  cudaFuncAttributes attributes;
  return cudaFuncGetAttributes(&attributes, wait_for_abort);
}

int ncclAllReduce(const void*, void* data, std::size_t count, int type, int, void*, cudaStream_t stream) {
  const auto add = [](auto& total, auto part, int) { total += part; };
  if (type == kUint64) return exchange<std::uint64_t>(data, count, stream, add);
  return type == kFloat32 ? exchange<float>(data, count, stream, add) : kInvalidArgument;
}

int ncclBroadcast(const void*, void* data, std::size_t bytes, int, int root, void*, cudaStream_t stream) {
  return exchange<char>(data, bytes, stream, [root](char& kept, char part, int rank) {
    if (rank == root) kept = part;
  });
}

}  // extern "C"
