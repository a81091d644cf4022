#pragma once

// A GPU kernel finds a bad value long after its op has returned. So each kernel that looks for bad values gets a
// check, and every array remembers the checks that its values depend on. Reading an array throws if one of its
// checks has failed.

#include <ndrt/runtime/ndarray.h>

#include <span>

#include "runtime/internal/gpu.h"

namespace ndrt::detail {

/// Passes checks from the arrays that one call reads to those that it writes. On the CPU it does nothing.
class Lineage {
 public:
  explicit Lineage(const DeviceCall& call, OnBadValue effect = OnBadValue::writes_nan)
      : call_(call), effect_(effect) {}
  ~Lineage() {
    if (batch_ != nullptr) end_check();
  }
  Lineage(const Lineage&) = delete;
  Lineage& operator=(const Lineage&) = delete;

  /// Call it for each input, once the call's stream is ordered after the input's writer.
  void read(const Storage& storage, const ArrayView& view) {
    if (storage.has_checks.load(std::memory_order_relaxed)) inherit(storage, view);
  }

  /// Where the call's kernels report. The first use starts a check.
  KernelStatus* status();

  /// Call it for each output, after the launch. `is_whole` says that none of the output's old values is left.
  void write(Storage& storage, const ArrayView& view, bool is_whole = true) {
    if (batch_ != nullptr || !inherited_.empty() || storage.has_checks.load(std::memory_order_relaxed))
      pass_on(storage, view, is_whole);
  }

 private:
  friend class CombinedCheck;

  void inherit(const Storage& storage, const ArrayView& view);
  void pass_on(Storage& storage, const ArrayView& view, bool is_whole);
  void end_check() noexcept;
  /// Starts a check that fails if any inherited check has. CombinedCheck explains the two words.
  void reduce(const std::uint64_t* also, std::uint64_t* history);

  const DeviceCall& call_;
  OnBadValue effect_;
  std::vector<Dependence> inherited_;
  std::shared_ptr<cuda::CheckBatch> batch_;
  int slot_ = 0;
};

/// A check that fails if any of several others does, for GPU work that must act on failures without the host. The
/// host can poll its outcome.
class CombinedCheck {
 public:
  /// Queues a check that fails if `arrays` are spoiled, and shifts 1 or 0 into `history`, a uint64 on the GPU.
  static CombinedCheck on(std::span<const NDArray> arrays, const NDArray& history);
  /// Queues a check that fails unless `word`, a uint64 on the GPU, is 0. `arrays` then depend on the new check
  /// alone. It reports the error of their old checks, or else `message`, which must live for good.
  static CombinedCheck spoiling(std::span<const NDArray> arrays, const NDArray& word, const char* op,
                                const char* message);

  enum class Outcome { pending, passed, failed };
  Outcome outcome() const;
  void wait() const;
  /// Why the check failed, unless that error has been thrown already.
  std::optional<Error> unread_error() const;
  /// Fails the check from the host, while the GPU work ahead of it is stuck.
  void fail(const Error& error) const;

 private:
  explicit CombinedCheck(const Lineage& lineage);

  std::shared_ptr<cuda::CheckBatch> batch_;
  int slot_;
};

/// Whether a check that has failed, or still may, lies behind `array`.
bool may_be_spoiled(const NDArray& array);

/// Makes `result` depend on the checks behind `source`, though no op has computed it from that.
void inherit_checks(const NDArray& result, const NDArray& source);

/// The error of a failed check behind `array`. It never waits.
std::optional<Error> pending_error(const NDArray& array);
/// Throws `pending_error`, if there is one. To be sure of the answer, wait for the array first.
void throw_pending_error(const NDArray& array);
/// The same for memory that another library will read. Waits only for checks whose failure would leave no NaN in
/// the array.
void check_before_export(const NDArray& array);

/// Who is told of a failed check that no read throws: an embedder, beside `waitall`, or nobody at all.
enum class ErrorRoute { embedder, nobody };
/// Sets the route of the check of the call that wrote `result`.
NDRT_API void set_error_route(const NDArray& result, ErrorRoute route);
/// An error for ErrorRoute::embedder that nobody has read. It never waits.
NDRT_API std::optional<Error> take_embedder_error();

}  // namespace ndrt::detail
