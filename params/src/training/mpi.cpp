#include "params/src/training/mpi.h"

#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {

template <class T>
void Mpi::find(T*& symbol, const char* name) const {
  // A program that links MPI has its own copies of the variables, and those are the ones that MPI uses.
  symbol = reinterpret_cast<T*>(dlsym(RTLD_DEFAULT, name));
  if (symbol == nullptr && !library_.find(symbol, name))
    fail(ErrorKind::state, "distributed: the MPI library lacks {}; ndrt needs Open MPI 3 or later", name);
}

Mpi::Mpi() : library_{"libmpi.so.40"} {
  if (!library_.is_open()) {
    fail(ErrorKind::state,
         "distributed: mpirun started this process, but Open MPI's libmpi.so.40 cannot be opened; install it, or "
         "add "
         "its folder to LD_LIBRARY_PATH");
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
  find(error_string_, "MPI_Error_string");
}

void Mpi::check(int status) const {
  if (status == 0) return;
  char text[kMaxErrorString + 1] = {};
  int length = 0;
  error_string_(status, text, &length);
  fail(ErrorKind::io, "distributed: MPI failed: {}", text);
}

Mpi::Handle Mpi::type(DType dtype) const {
  const std::string name = dtype == DType::float32   ? "float"
                           : dtype == DType::float64 ? "double"
                                                     : to_string(dtype) + "_t";
  Handle handle = nullptr;
  find(handle, ("ompi_mpi_" + name).c_str());
  return handle;
}

}  // namespace ndrt::inline v1::detail
