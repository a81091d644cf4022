#include "gluon/distributed/mpi.h"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

constexpr const char* kLibrary = "libmpi.so.40";

}  // namespace

template <class T>
void Mpi::find(T*& symbol, const char* name) const {
  // A program that links MPI has its own copies of the variables, and those are the ones that MPI uses.
  symbol = reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
  if (symbol == nullptr && !library_.find(symbol, name))
    fail(ErrorKind::state, "distributed: the MPI library lacks {}; ndrt needs Open MPI 3 or later", name);
}

Mpi::Mpi() : library_{kLibrary} {
  if (!library_.is_open()) {
    fail(ErrorKind::state,
         "distributed: a launcher started this process, but Open MPI's libmpi.so.40 cannot be opened; install it, "
         "or add its folder to LD_LIBRARY_PATH");
  }
  find(world, "ompi_mpi_comm_world");
  find(self, "ompi_mpi_comm_self");
  find(sum, "ompi_mpi_op_sum");
  find(byte, "ompi_mpi_byte");
  find(errors_return, "ompi_mpi_errors_return");
  find(initialized, "MPI_Initialized");
  find(finalized, "MPI_Finalized");
  find(init_thread, "MPI_Init_thread");
  find(query_thread, "MPI_Query_thread");
  find(is_thread_main, "MPI_Is_thread_main");
  find(finalize, "MPI_Finalize");
  find(comm_idup, "MPI_Comm_idup");
  find(comm_rank, "MPI_Comm_rank");
  find(comm_size, "MPI_Comm_size");
  find(comm_set_errhandler, "MPI_Comm_set_errhandler");
  find(comm_create_keyval, "MPI_Comm_create_keyval");
  find(comm_set_attr, "MPI_Comm_set_attr");
  find(iallgather, "MPI_Iallgather");
  find(iallreduce, "MPI_Iallreduce");
  find(ibcast, "MPI_Ibcast");
  find(test, "MPI_Test");
  find(no_info_, "ompi_mpi_info_null");
  find(comm_split_type_, "MPI_Comm_split_type");
  find(comm_free_, "MPI_Comm_free");
  find(error_string_, "MPI_Error_string");
  find(types_[static_cast<int>(DType::float32)], "ompi_mpi_float");
  find(types_[static_cast<int>(DType::float64)], "ompi_mpi_double");
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (!is_floating(dtype) && dtype != DType::bool_) find(types_[i], fmt::format("ompi_mpi_{}_t", dtype).c_str());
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
