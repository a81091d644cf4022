#include "gluon/distributed/mpi.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "runtime/internal/fail.h"
#include "runtime/internal/package_folders.h"

namespace ndrt::detail {
namespace {

constexpr const char* kLibrary = "libmpi.so.40";

}  // namespace

Mpi::Symbol Mpi::find(const char* name) const {
  if (!library_.is_open()) {
    fail(ErrorKind::state,
         "distributed: a launcher started this process, but Open MPI's libmpi.so.40 cannot be opened; install it, "
         "or add its folder to LD_LIBRARY_PATH");
  }
  // A program that links MPI has its own copies of the variables, and those are the ones that MPI uses.
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr && !library_.find(address, name))
    fail(ErrorKind::state, "distributed: the MPI library lacks {}; ndrt needs Open MPI 3 or later", name);
  return {address};
}

Mpi::Mpi() : library_{prefer_conda(kLibrary).c_str()} {
  types_[static_cast<int>(DType::float32)] = find("ompi_mpi_float");
  types_[static_cast<int>(DType::float64)] = find("ompi_mpi_double");
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (!is_floating(dtype) && dtype != DType::bool_) types_[i] = find(fmt::format("ompi_mpi_{}_t", dtype).c_str());
  }
}

int Mpi::size_of_started_world() {
  if (dlopen(kLibrary, RTLD_LAZY | RTLD_NOLOAD) == nullptr) return 0;
  const Mpi mpi;
  int has_started = 0;
  int has_ended = 0;
  int size = 0;
  mpi.check(mpi.initialized(&has_started));
  mpi.check(mpi.finalized(&has_ended));
  if (has_started != 0 && has_ended == 0) mpi.check(mpi.comm_size(mpi.world, &size));
  return size;
}

int Mpi::rank_on_machine(Handle comm) const {
  constexpr int kSharesMemory = 0;
  Handle machine = nullptr;
  int rank = 0;
  check(comm_split_type_(comm, kSharesMemory, 0, no_info_, &machine));
  check(comm_rank(machine, &rank));
  check(comm_free_(&machine));
  return rank;
}

void Mpi::check(int status) const {
  if (status == 0) return;
  char text[kMaxErrorString + 1] = {};
  int length = 0;
  error_string_(status, text, &length);
  fail(ErrorKind::io, "distributed: MPI failed: {}", text);
}

MpiThread::MpiThread(const Mpi& mpi) : mpi_(mpi) {
  try {
    std::thread([this] { run(); }).detach();
  } catch (const std::system_error& error) {
    fail(ErrorKind::state, "distributed: cannot start a thread for MPI: {}", error.what());
  }
}

void MpiThread::run() noexcept {
  int level = 0;
  started_.set_value(mpi_.init_thread(nullptr, nullptr, Mpi::kThreadSerialized, &level));
  may_finalize_.get_future().wait();
  int is_finalized = 0;
  if (mpi_.finalized(&is_finalized) == 0 && is_finalized == 0) mpi_.finalize();
  finalized_.set_value();
  // To end would run destructors of thread-local data, in parts of MPI that are now unloaded.
  while (true) pause();
}

bool MpiThread::wait_for_start(double seconds) {
  constexpr double kLongest = 1e9;  // The clock counts nanoseconds in 64 bits.
  std::future<int> status = started_.get_future();
  if (status.wait_for(std::chrono::duration<double>(std::min(seconds, kLongest))) != std::future_status::ready)
    return false;
  mpi_.check(status.get());
  return true;
}

void MpiThread::finalize() noexcept {
  may_finalize_.set_value();
  finalized_.get_future().wait();
}

}  // namespace ndrt::detail
