#pragma once

// Checks come in batches of 64 on one stream, so that a set of them is a mask, and one event tells when all are
// done. Everything here needs state_mutex().

#include <functional>
#include <map>

#include "runtime/cuda/check_reduction.h"
#include "runtime/internal/cuda/event.h"
#include "runtime/internal/gpu.h"

namespace ndrt::detail::cuda {

/// One failure, shared by the check that met the bad value and by later checks whose inputs it spoiled.
struct Report {
  Error error;
  bool is_read = false;
};

struct CheckBatch : std::enable_shared_from_this<CheckBatch> {
  /// The open batch of the call's stream, or of its graph.
  static CheckBatch& open_for(const DeviceCall& call);

  /// Returns the slot of a new check. `its_causes` are those behind its kernel's inputs.
  int begin_check(std::vector<Dependence> its_causes);
  /// The check's kernels have been queued on `handle`.
  void end_check(StreamHandle handle);
  /// Takes no more checks. One must be between the two calls above.
  void close() { is_closed = true; }

  /// Brings `failed` and `reports` up to date, while the GPU answers.
  void collect();
  /// The same, and finishes the batch if its work is done.
  void poll();
  /// Those of `slots` that an array must still remember.
  std::uint64_t unresolved(std::uint64_t slots) const;
  /// Whether a launch of its graph may run the checks again.
  bool is_replayed() const { return capture != nullptr; }

  Stream* stream = nullptr;
  const Capture* capture = nullptr;    ///< Null once the graph is gone.
  std::shared_ptr<CheckPage> page;     ///< Null once all have passed.
  std::shared_ptr<Event> done;         ///< Null until the last check has been queued.
  std::shared_ptr<Event> spare_event;  ///< Made ahead, since `end_check` must not fail.
  int issued = 0;
  int launching = 0;
  bool is_closed = false;
  bool is_finished = false;

  std::uint64_t passed = 0;
  std::uint64_t failed = 0;
  std::uint64_t reductions = 0;  ///< Their kernels only repeat their causes' failures.
  std::uint64_t harmless = 0;  ///< Checks whose kernels change nothing on failure: their error is thrown only once.
  std::uint64_t for_embedder = 0;
  std::uint64_t for_nobody = 0;
  std::map<int, std::shared_ptr<Report>> reports;

  // Until it is finished.
  std::vector<std::vector<Dependence>> causes;
  std::vector<std::shared_ptr<CheckPage>>
      pages_read;  ///< Pages that this batch's kernels read, which must not be reused.
};

constexpr std::uint64_t slot_bit(int slot) { return std::uint64_t{1} << slot; }

/// Closes the batches of `stream` whose kernels have all been queued, so that a wait for it finishes them.
void close_checks_of(Stream& stream);
/// Finishes the batches whose work is done.
void poll_checks();
/// Collects every batch, since the pages go with the GPU at exit.
void collect_all_checks();
/// Counts the checks of a graph among those of the stream that launches it.
void move_checks_of(const Capture& capture, Stream& stream);
/// Finishes the batches of a graph that has been destroyed.
void finish_checks_of(const Capture& capture);

/// The oldest unread error among the checks that `selects`. Every selected error then counts as read.
std::optional<Error> take_unread_error(const std::function<bool(const CheckBatch&, int slot)>& selects);

}  // namespace ndrt::detail::cuda
