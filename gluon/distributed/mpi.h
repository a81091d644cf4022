#pragma once

// The little of Open MPI that ndrt uses. It is declared here, so that ndrt builds and loads without it.

#include <ndrt/runtime/dtype.h>

#include <array>
#include <future>

#include "runtime/internal/shared_library.h"

namespace ndrt::detail {

/// In Open MPI 3 to 5 every handle is a pointer, and those that are predefined point to its global variables.
class Mpi {
 public:
  using Handle = void*;

  static constexpr int kThreadFunneled = 1;
  static constexpr int kThreadSerialized = 2;
  static constexpr int kMaxErrorString = 256;

  /// Throws if the library is missing.
  Mpi();

  /// The size of the world if the program has started Open MPI, and not finalised it, else 0. It loads nothing.
  static int size_of_started_world();
  /// This process's rank among those of `comm` on its machine. All of them must ask.
  int rank_on_machine(Handle comm) const;

  /// Throws unless `status` is success.
  void check(int status) const;
  /// Not for bool or the half types.
  Handle type(DType dtype) const { return types_[static_cast<int>(dtype)]; }
  static void* in_place() { return reinterpret_cast<void*>(1); }  // NOLINT(performance-no-int-to-ptr)

  Handle world = nullptr;
  Handle self = nullptr;
  Handle sum = nullptr;
  Handle byte = nullptr;
  Handle errors_return = nullptr;

  int (*initialized)(int* flag) = nullptr;
  int (*finalized)(int* flag) = nullptr;
  int (*init_thread)(int* argc, char*** argv, int required, int* provided) = nullptr;
  int (*query_thread)(int* provided) = nullptr;
  int (*is_thread_main)(int* flag) = nullptr;
  int (*finalize)() = nullptr;
  int (*comm_idup)(Handle comm, Handle* copy, Handle* request) = nullptr;
  int (*comm_rank)(Handle comm, int* rank) = nullptr;
  int (*comm_size)(Handle comm, int* size) = nullptr;
  int (*comm_set_errhandler)(Handle comm, Handle handler) = nullptr;
  int (*comm_create_keyval)(int (*on_copy)(Handle, int, void*, void*, void*, int* keep),
                            int (*on_delete)(Handle, int, void* value, void*), int* key, void* state) = nullptr;
  int (*comm_set_attr)(Handle comm, int key, void* value) = nullptr;
  int (*iallgather)(const void* sent, int count, Handle type, void* received, int each, Handle received_type,
                    Handle comm, Handle* request) = nullptr;
  int (*iallreduce)(const void* sent, void* received, int count, Handle type, Handle op, Handle comm,
                    Handle* request) = nullptr;
  int (*ibcast)(void* data, int count, Handle type, int root, Handle comm, Handle* request) = nullptr;
  int (*test)(Handle* request, int* done, void* status) = nullptr;

 private:
  template <class T>
  void find(T*& symbol, const char* name) const;

  SharedLibrary library_;
  std::array<Handle, kDTypeCount> types_ = {};
  Handle no_info_ = nullptr;
  int (*comm_split_type_)(Handle comm, int type, int key, Handle info, Handle* part) = nullptr;
  int (*comm_free_)(Handle* comm) = nullptr;
  int (*error_string_)(int status, char* text, int* length) = nullptr;
};

/// A thread that only starts and finalises MPI. One thread must do both, and the start, which waits for every rank,
/// has no timeout of its own.
class MpiThread {
 public:
  explicit MpiThread(const Mpi& mpi);
  ~MpiThread() = delete;

  /// False if MPI has not started by then.
  bool wait_for_start(double seconds);
  /// Waits until MPI is finalised.
  void finalize() noexcept;

 private:
  [[noreturn]] void run() noexcept;

  const Mpi mpi_;
  std::promise<int> started_;
  std::promise<void> may_finalize_;
  std::promise<void> finalized_;
};

}  // namespace ndrt::detail
