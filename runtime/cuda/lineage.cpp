// Which checks lie behind which bytes of an array.

#include <algorithm>
#include <bit>

#include "runtime/cuda/check_batch.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/cuda/stream.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

using cuda::CheckBatch;
using cuda::slot_bit;
using Dependences = std::vector<Dependence>;

/// Past this many parts with checks of their own, an array is treated as one.
constexpr std::size_t kMostParts = 256;

/// Keeps one entry for each batch, over all of its bytes.
void merge_into(Dependences& all, Dependence added) {
  const auto same = std::ranges::find(all, added.batch, &Dependence::batch);
  if (same == all.end()) return all.push_back(std::move(added));
  same->slots |= added.slots;
  same->unmarked |= added.unmarked;
  same->bytes = {std::min(same->bytes.begin, added.bytes.begin), std::max(same->bytes.end, added.bytes.end)};
}

/// Adds the checks behind `view` that have not passed. Needs state_mutex().
void gather(Dependences& all, const Storage& storage, const ArrayView& view) {
  const AddressRange bytes = address_range(view);
  for (const Dependence& entry : storage.checks) {
    // An empty array has no bytes, but the call that made it may have failed.
    if (storage.bytes > 0 && !entry.bytes.meets(bytes)) continue;
    if (const std::uint64_t slots = entry.batch->unresolved(entry.slots))
      merge_into(all, {.batch = entry.batch, .slots = slots, .unmarked = entry.unmarked & slots});
  }
}

Dependences checks_behind(const NDArray& array) {
  Dependences all;
  const Storage& storage = storage_of(array);
  if (!storage.has_checks.load(std::memory_order_relaxed) || cuda::lost_to_fork()) return all;
  const std::lock_guard lock(cuda::state_mutex());
  gather(all, storage, view_of(array));
  return all;
}

/// Forgets what lay behind `bytes`, apart from the checks of other graphs, whose launches write them again.
void cut_out(Dependences& all, AddressRange bytes, const cuda::Capture* capture) {
  for (std::size_t i = 0, count = all.size(); i < count; ++i) {
    const AddressRange old = all[i].bytes;
    if (!old.meets(bytes) || (all[i].batch->is_replayed() && all[i].batch->capture != capture)) continue;
    if (old.end > bytes.end) {
      Dependence after = all[i];
      after.bytes.begin = bytes.end;
      all.push_back(std::move(after));
    }
    all[i].bytes.end = bytes.begin;
    if (old.begin >= bytes.begin) all[i].slots = 0;
  }
}

std::optional<Error> error_behind(const NDArray& array, bool counts_as_read) {
  const Dependences all = checks_behind(array);
  if (all.empty()) return std::nullopt;
  const std::lock_guard lock(cuda::state_mutex());
  std::optional<Error> first;
  for (const Dependence& entry : all) {
    CheckBatch& batch = *entry.batch;
    batch.collect();
    for (std::uint64_t rest = entry.slots & batch.failed; rest != 0; rest &= rest - 1) {
      const int slot = std::countr_zero(rest);
      cuda::Report& report = *batch.reports.at(slot);
      if (report.is_read && (batch.harmless & slot_bit(slot)) != 0) continue;
      if (!first) first = report.error;
      report.is_read |= counts_as_read;
    }
  }
  return first;
}

}  // namespace

void Lineage::inherit(const Storage& storage, const ArrayView& view) {
  const auto is_replayed = [](const Dependence& entry) { return entry.batch->is_replayed(); };
  std::unique_lock lock(cuda::state_mutex());
  gather(inherited_, storage, view);
  if (call_.capture() != nullptr || std::ranges::none_of(inherited_, is_replayed)) return;
  // What is computed now must keep the outcome of the graph's latest launch, whatever later ones meet.
  Lineage snapshot(call_, OnBadValue::changes_nothing);
  std::ranges::copy_if(inherited_, std::back_inserter(snapshot.inherited_), is_replayed);
  std::erase_if(inherited_, is_replayed);
  bool is_marked = true;
  for (const Dependence& entry : snapshot.inherited_) {
    is_marked &= entry.unmarked == 0;
    if ((entry.slots & ~entry.batch->harmless) != 0) snapshot.effect_ = OnBadValue::writes_nan;
  }
  lock.unlock();
  snapshot.reduce(nullptr, nullptr);
  const std::uint64_t slot = slot_bit(snapshot.slot_);
  merge_into(inherited_, {.batch = snapshot.batch_, .slots = slot, .unmarked = is_marked ? 0 : slot});
}

KernelStatus* Lineage::status() {
  std::unique_lock lock(cuda::state_mutex());
  if (batch_ != nullptr) return &batch_->page->statuses[slot_];
  CheckBatch& batch = CheckBatch::open_for(call_);
  slot_ = batch.begin_check(inherited_);
  batch_ = batch.shared_from_this();
  if (effect_ == OnBadValue::changes_nothing) batch.harmless |= slot_bit(slot_);
  KernelStatus* status = &batch.page->statuses[slot_];
  lock.unlock();
  // Each launch of a graph starts with a clean slate.
  if (call_.capture() != nullptr) cuda::set_bytes(call_, &status->failed, 0, sizeof(status->failed));
  return status;
}

void Lineage::end_check() noexcept try {
  const std::lock_guard lock(cuda::state_mutex());
  batch_->end_check(call_.stream_handle());
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the batch stays unresolved, which is safe.
}

void Lineage::reduce(const std::uint64_t* also, std::uint64_t* history) {
  cuda::CheckReduction next{.count = 0, .status = status()};
  const std::lock_guard lock(cuda::state_mutex());
  batch_->reductions |= slot_bit(slot_);
  for (const Dependence& entry : inherited_) {
    if (entry.batch->page == nullptr) continue;
    if (next.count == cuda::CheckReduction::kMostPages) {
      cuda::launch_check_reduction(call_.stream_handle(), next);
      next.count = 0;
    }
    next.pages[next.count] = batch_->pages_read.emplace_back(entry.batch->page).get();
    next.slots[next.count++] = entry.slots;
  }
  next.also = also;
  next.history = history;
  cuda::launch_check_reduction(call_.stream_handle(), next);
}

void Lineage::pass_on(Storage& storage, const ArrayView& view, bool is_whole) {
  const AddressRange bytes = address_range(view);
  const bool can_be_nan = is_floating(view.dtype());
  const std::lock_guard lock(cuda::state_mutex());
  Dependences& all = storage.checks;
  // A view with gaps leaves others' values between its own.
  if (is_whole && bytes.end - bytes.begin == view.size() * itemsize(view.dtype()))
    cut_out(all, bytes, call_.capture());
  std::erase_if(all, [](const Dependence& entry) { return entry.batch->unresolved(entry.slots) == 0; });
  const auto add = [&](Dependence added) {
    added.bytes = bytes;
    if (!can_be_nan) added.unmarked = added.slots;
    const auto same = std::ranges::find_if(
        all, [&](const Dependence& entry) { return entry.batch == added.batch && entry.bytes == bytes; });
    if (same == all.end()) return all.push_back(std::move(added));
    same->slots |= added.slots;
    same->unmarked |= added.unmarked;
    same->own = added.own;
  };
  for (const Dependence& entry : inherited_) add(entry);
  if (batch_ != nullptr) {
    const std::uint64_t slot = slot_bit(slot_);
    add({.batch = batch_, .slots = slot, .unmarked = effect_ == OnBadValue::writes_nan ? 0 : slot, .own = slot});
  }
  if (all.size() > kMostParts) {
    Dependences merged;
    for (const Dependence& entry : all) merge_into(merged, entry);
    all = std::move(merged);
  }
  storage.has_checks.store(!all.empty(), std::memory_order_relaxed);
}

CombinedCheck::CombinedCheck(const Lineage& lineage) : batch_(lineage.batch_), slot_(lineage.slot_) {
  const std::lock_guard lock(cuda::state_mutex());
  batch_->close();
}

CombinedCheck CombinedCheck::on(std::span<const NDArray> arrays, const NDArray& history) {
  const DeviceCall call(history.context());
  Lineage lineage(call);
  for (const NDArray& array : arrays) {
    call.reads(storage_of(array));
    lineage.read(storage_of(array), view_of(array));
  }
  call.writes(storage_of(history));
  lineage.reduce(nullptr, view_of(history).data<std::uint64_t>());
  return CombinedCheck(lineage);
}

CombinedCheck CombinedCheck::spoiling(std::span<const NDArray> arrays, const NDArray& word, const char* op,
                                      const char* message) {
  const DeviceCall call(word.context());
  Lineage lineage(call, OnBadValue::leaves_no_mark);
  call.reads(storage_of(word));
  for (const NDArray& array : arrays) {
    call.writes(storage_of(array));
    lineage.read(storage_of(array), view_of(array));
  }
  lineage.status()->op = op;
  lineage.status()->message = message;
  lineage.inherited_.clear();  // They are the check's causes, but only `word` decides.
  lineage.reduce(view_of(word).data<std::uint64_t>(), nullptr);
  for (const NDArray& array : arrays) lineage.write(storage_of(array), view_of(array));
  return CombinedCheck(lineage);
}

CombinedCheck::Outcome CombinedCheck::outcome() const {
  if (cuda::lost_to_fork()) return Outcome::pending;
  const std::lock_guard lock(cuda::state_mutex());
  batch_->poll();
  if ((batch_->failed & slot_bit(slot_)) != 0) return Outcome::failed;
  return batch_->is_finished || cuda::has_shut_down() ? Outcome::passed : Outcome::pending;
}

void CombinedCheck::wait() const {
  if (cuda::has_shut_down()) return cuda::wait_for_rescue();
  const cuda::GatePass pass;
  std::shared_ptr<cuda::Event> done;
  // Another thread may still be launching a kernel of the batch.
  wait_until([&] {
    const std::lock_guard lock(cuda::state_mutex());
    done = batch_->done;
    return batch_->launching == 0;
  });
  if (done != nullptr) done->wait();
}

std::optional<Error> CombinedCheck::unread_error() const {
  const std::lock_guard lock(cuda::state_mutex());
  batch_->collect();
  const auto found = batch_->reports.find(slot_);
  if (found == batch_->reports.end() || found->second->is_read) return std::nullopt;
  return found->second->error;
}

void CombinedCheck::fail(const Error& error) const {
  const std::lock_guard lock(cuda::state_mutex());
  if (batch_->is_finished) return;
  batch_->page->statuses[slot_].failed = 1;
  batch_->collect();
  batch_->reports.at(slot_)->error = error;
}

bool may_be_spoiled(const NDArray& array) { return !checks_behind(array).empty(); }

void inherit_checks(const NDArray& result, const NDArray& source) {
  if (!may_be_spoiled(source)) return;
  const DeviceCall call(result.context());
  call.reads(storage_of(source));
  call.writes(storage_of(result));
  Lineage lineage(call);
  lineage.read(storage_of(source), view_of(source));
  lineage.write(storage_of(result), view_of(result), false);
}

std::optional<Error> pending_error(const NDArray& array) { return error_behind(array, false); }

void throw_pending_error(const NDArray& array) {
  if (const std::optional<Error> error = error_behind(array, true)) throw ReportedError(*error);
}

void check_before_export(const NDArray& array) {
  const Dependences all = checks_behind(array);
  if (all.empty()) return;
  if (std::ranges::any_of(all, [](const Dependence& entry) { return entry.unmarked != 0; })) {
    const DeviceCall call(array.context());
    std::unique_lock lock(cuda::state_mutex());
    const std::shared_ptr<cuda::Event> mark =
        call.capture() == nullptr ? storage_of(array).writer->mark() : nullptr;
    if (mark != nullptr) {
      lock.unlock();
      mark->wait();
      lock.lock();
      for (const Dependence& entry : all) {
        entry.batch->collect();
        if (!entry.batch->is_replayed()) entry.batch->passed |= entry.slots & ~entry.batch->failed;
      }
    }
  }
  throw_pending_error(array);
}

void set_error_route(const NDArray& result, ErrorRoute route) {
  const Storage& storage = storage_of(result);
  if (!storage.has_checks.load(std::memory_order_relaxed)) return;
  const std::lock_guard lock(cuda::state_mutex());
  for (const Dependence& entry : storage.checks)
    (route == ErrorRoute::embedder ? entry.batch->for_embedder : entry.batch->for_nobody) |= entry.own;
}

std::optional<Error> take_embedder_error() {
  if (!cuda::takes_work()) return std::nullopt;
  const std::lock_guard lock(cuda::state_mutex());
  return cuda::take_unread_error(
      [](const CheckBatch& batch, int slot) { return (batch.for_embedder & slot_bit(slot)) != 0; });
}

}  // namespace ndrt::detail
