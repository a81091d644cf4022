#pragma once

// The little of NCCL that ndrt uses. It is declared here, so that ndrt builds and loads without it.

#include <deque>

#include "gluon/distributed/group.h"
#include "runtime/internal/checks.h"

namespace ndrt::detail {

/// One communicator, on the first GPU that this rank sends from. The group's lock guards it.
class Nccl {
 public:
  /// Opens the library at the first call, and throws if it is missing.
  static Nccl& get(Context first_gpu);

  Context context() const { return context_; }
  /// Throws if the communicator has failed.
  void check_health();
  /// Every rank calls it, after a handshake. It does nothing once it has succeeded.
  void connect(Group& group);

  // These queue their work on the current stream. The arrays are dense, and on `context()`.

  void sum(const NDArray& array);
  void broadcast(const NDArray& array, int root);
  /// Spoils the `arrays` of an exchange if NCCL fails, or if `is_spoiled`, a uint64, is not 0 on some rank.
  void end_exchange(std::span<const NDArray> arrays, const NDArray& is_spoiled, const char* call);

 private:
  struct Id {
    char bytes[128];
  };

  explicit Nccl(Context context);

  /// Throws unless `status` is success, or becomes it. An error ends the communicator.
  void check(int status, const char* advice = "");
  Error describe(int status, const char* advice) const;
  /// Ends the communicator, whose kernels would wait for good, and with them whoever waits for their stream.
  void abort(const Error& error);
  /// The watchdog's loop: NCCL tells of a failure only when it is asked.
  void watch();
  template <class Start>
  void run(const NDArray& array, const Start& start);

  Context context_;
  std::atomic<void*> comm_ = nullptr;
  std::timed_mutex in_call_;  ///< Keeps the watchdog from ending the communicator under a call.
  bool has_run_ = false;
  bool is_connected_ = false;

  std::mutex outcome_mutex_;  ///< For the next two.
  std::deque<CombinedCheck> in_flight_;
  std::optional<Error> failure_;  ///< What ended this rank's communicator. The others may still have theirs.

  int (*get_id_)(Id* id) = nullptr;
  int (*init_rank_)(void** comm, int size, Id id, int rank) = nullptr;
  int (*abort_)(void* comm) = nullptr;
  int (*async_error_)(void* comm, int* status) = nullptr;
  const char* (*error_string_)(int status) = nullptr;
  const char* (*last_error_)(void* comm) = nullptr;
  int (*all_reduce_)(const void* sent, void* received, std::size_t count, int type, int op, void* comm,
                     StreamHandle stream) = nullptr;
  int (*broadcast_)(const void* sent, void* received, std::size_t count, int type, int root, void* comm,
                    StreamHandle stream) = nullptr;
};

}  // namespace ndrt::detail
