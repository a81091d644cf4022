#pragma once

// The processes that mpirun started. Every call that they make together begins with a meeting, which is one message
// of one size whatever the call. So ranks that differ, fail or exit still meet, and learn of it, where MPI would
// hang.

#include <ndrt/runtime/ndarray.h>
#include <sys/types.h>

#include <functional>
#include <mutex>
#include <string>

#include "gluon/distributed/mpi.h"

namespace ndrt::detail {

class Group {
 public:
  /// Joins at the first call. Null for a process that works alone.
  static Group* get();
  static void set_timeout(double seconds);

  int rank() const { return rank_; }
  int size() const { return size_; }
  int local_rank() const { return local_rank_; }

  /// Keeps other threads out from a meeting to the end of what it was about. `group` may be null.
  static std::unique_lock<std::recursive_mutex> lock(Group* group) {
    return group == nullptr ? std::unique_lock<std::recursive_mutex>() : std::unique_lock(group->mutex_);
  }

  /// Returns only if `prepare` has succeeded on every rank, and has returned the same text on each: a line for each
  /// thing that they must agree on. Otherwise every rank throws, and the group can go on.
  void meet(const char* call, const std::function<std::string()>& prepare);

  /// Runs `action`, in a meeting unless `group` is null. If it throws on one rank, all throw.
  template <class Action>
  static void on_all_ranks(Group* group, const char* call, const Action& action) {
    if (group == nullptr) {
      action();
    } else {
      group->meet(call, std::ref(action));
    }
  }

  // Straight after a meeting, with nothing that may throw in between, so these allocate nothing. The arrays are
  // dense and on the host, with fewer than 2^31 bytes.

  void sum(const NDArray& array);
  void broadcast(const NDArray& array, int root);

  /// For a failure between meetings, which the others cannot be told of. mpirun ends them when this process exits.
  void abandon(const char* reason) noexcept;

 private:
  enum class Mood : std::int64_t { ready, failed, leaving };

  struct Greeting {
    Mood mood;
    std::uint64_t digest;
    std::int64_t text_bytes;
  };

  Group();

  void start_mpi();
  void check_usable(const char* call) const;
  void greet(const Greeting& own, const char* call, double patience);
  std::vector<std::string> gather_texts(const std::string& own, const char* call);
  /// Waits for what `start` began. If that fails, `memory` is kept for good, since MPI may yet use it.
  template <class Start>
  void run(const char* call, double patience, const NDArray& memory, const Start& start);
  /// Whether every rank has heard, so that MPI can be finalised.
  bool leave(double patience) noexcept;
  void at_exit(int status) noexcept;

  Mpi mpi_;
  Mpi::Handle comm_ = nullptr;
  pid_t process_;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  MpiThread* mpi_thread_ = nullptr;  ///< Null if the program started MPI.
  bool main_thread_only_ = false;

  std::recursive_mutex mutex_;
  std::vector<Greeting> greetings_;
  bool is_preparing_ = false;
  std::string why_closed_;
  bool abandoned_ = false;
  std::array<char, 512> why_abandoned_ = {};  ///< Of a fixed size, since the reason may be a lack of memory.
};

}  // namespace ndrt::detail
