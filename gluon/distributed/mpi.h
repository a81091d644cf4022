#pragma once

// The little of Open MPI that ndrt uses. It is declared here, so that ndrt builds and loads without it.

#include <ndrt/runtime/dtype.h>

#include <array>
#include <future>

#include "runtime/internal/shared_library.h"

namespace ndrt::detail {

/// In Open MPI 3 to 5 every handle is a pointer, and those that are predefined point to its global variables.
class Mpi {
  struct Symbol {
    template <class T>
    operator T*() const {
      return reinterpret_cast<T*>(address);
    }
    void* address;
  };

  /// Throws if the library or the symbol is missing.
  Symbol find(const char* name) const;

  SharedLibrary library_;  ///< Before the symbols, which are found in it.

 public:
  using Handle = void*;

  static constexpr int kThreadFunneled = 1;
  static constexpr int kThreadSerialized = 2;
  static constexpr int kMaxErrorString = 256;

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

  Handle world = find("ompi_mpi_comm_world");
  Handle self = find("ompi_mpi_comm_self");
  Handle sum = find("ompi_mpi_op_sum");
  Handle byte = find("ompi_mpi_byte");
  Handle errors_return = find("ompi_mpi_errors_return");

  int (*initialized)(int* flag) = find("MPI_Initialized");
  int (*finalized)(int* flag) = find("MPI_Finalized");
  int (*init_thread)(int* argc, char*** argv, int required, int* provided) = find("MPI_Init_thread");
  int (*query_thread)(int* provided) = find("MPI_Query_thread");
  int (*is_thread_main)(int* flag) = find("MPI_Is_thread_main");
  int (*finalize)() = find("MPI_Finalize");
  int (*comm_idup)(Handle comm, Handle* copy, Handle* request) = find("MPI_Comm_idup");
  int (*comm_rank)(Handle comm, int* rank) = find("MPI_Comm_rank");
  int (*comm_size)(Handle comm, int* size) = find("MPI_Comm_size");
  int (*comm_set_errhandler)(Handle comm, Handle handler) = find("MPI_Comm_set_errhandler");
  int (*comm_create_keyval)(int (*on_copy)(Handle, int, void*, void*, void*, int* keep),
                            int (*on_delete)(Handle, int, void* value, void*), int* key,
                            void* state) = find("MPI_Comm_create_keyval");
  int (*comm_set_attr)(Handle comm, int key, void* value) = find("MPI_Comm_set_attr");
  int (*iallgather)(const void* sent, int count, Handle type, void* received, int each, Handle received_type,
                    Handle comm, Handle* request) = find("MPI_Iallgather");
  int (*iallreduce)(const void* sent, void* received, int count, Handle type, Handle op, Handle comm,
                    Handle* request) = find("MPI_Iallreduce");
  int (*ibcast)(void* data, int count, Handle type, int root, Handle comm, Handle* request) = find("MPI_Ibcast");
  int (*test)(Handle* request, int* done, void* status) = find("MPI_Test");

 private:
  std::array<Handle, kDTypeCount> types_ = {};
  Handle no_info_ = find("ompi_mpi_info_null");
  int (*comm_split_type_)(Handle comm, int type, int key, Handle info, Handle* part) = find("MPI_Comm_split_type");
  int (*comm_free_)(Handle* comm) = find("MPI_Comm_free");
  int (*error_string_)(int status, char* text, int* length) = find("MPI_Error_string");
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
