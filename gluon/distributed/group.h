#pragma once

// The processes that mpirun started. Every call that they make together begins with a handshake, which is one
// message of one size whatever the call. So where MPI would hang, the ranks learn that one of them differs, has
// failed or has exited.

#include <ndrt/runtime/ndarray.h>
#include <sys/types.h>

#include <atomic>
#include <functional>
#include <mutex>

#include "gluon/distributed/mpi.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {

// launcher.cpp finds what started this process, by the variables that launchers set.

/// 0 if it is not set.
int number_in_environment(const char* name);

/// Whether this process is one of a job's, and MPI can reach the others. Throws if there are others that it cannot
/// reach, since each would train alone and all would write one checkpoint.
bool should_join();

/// Throws if MPI has found this process alone, though its launcher started several.
void check_joined(int ranks);

/// A hash that is the same in every build, and is never 0.
std::uint64_t fingerprint_of(std::string_view text);

class Group {
 public:
  /// Joins at the first call. Null for a process that works alone.
  static Group* get();
  static void set_timeout(double seconds);

  int rank() const { return rank_; }
  int size() const { return size_; }
  int local_rank() const { return local_rank_; }

  /// Keeps other threads out from a handshake to the end of what it was about. `group` may be null.
  static std::unique_lock<std::recursive_mutex> lock(Group* group) {
    return group == nullptr ? std::unique_lock<std::recursive_mutex>() : std::unique_lock(group->mutex_);
  }

  /// What a trainer's step sends with a handshake, to spare it another exchange.
  struct StepSummary {
    double batch_size = 0;        ///< Comes back as the sum over the ranks.
    std::uint64_t selection = 0;  ///< Comes back as 0 unless it is the same on every rank.
  };

  /// Returns only if `prepare` has succeeded on every rank, and has returned the same text on each: a line for each
  /// thing that they must agree on. Otherwise every rank throws, and the group can go on. Only the text's
  /// fingerprint travels, unless they differ. `prepare` may fill in `summary`.
  void handshake(const char* call, const std::function<std::string()>& prepare, StepSummary* summary = nullptr);

  /// Runs `action`, in a handshake unless `group` is null. If it throws on one rank, all throw.
  template <class Action>
  static void on_all_ranks(Group* group, const char* call, const Action& action) {
    if (group == nullptr) {
      action();
    } else {
      group->handshake(call, std::ref(action));
    }
  }

  // Straight after a handshake, with nothing that may throw in between, so these allocate nothing. The arrays are
  // dense and on the host, with fewer than 2^31 bytes.

  void sum(const NDArray& array);
  void broadcast(const NDArray& array, int root);

  /// For a failure between handshakes, which the others cannot be told of. mpirun ends them when this process
  /// exits.
  void abandon(const char* reason) noexcept;

 private:
  enum class Status : std::int64_t { ready, failed, leaving };

  struct Message {
    Status status;
    std::uint64_t fingerprint = 0;
    std::int64_t text_bytes = 0;
    StepSummary summary = {};
  };

  Group();

  void start_mpi();
  void check_usable(const char* call) const;
  void gather_messages(const Message& own, const char* call, double patience);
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
  std::vector<Message> messages_;
  std::atomic<bool> is_preparing_ = false;
  std::string why_closed_;
  bool abandoned_ = false;
  std::array<char, 512> why_abandoned_ = {};  ///< Of a fixed size, since the reason may be a lack of memory.
};

}  // namespace ndrt::detail
