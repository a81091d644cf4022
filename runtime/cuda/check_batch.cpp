#include "runtime/cuda/check_batch.h"

#include <algorithm>
#include <bit>
#include <list>

#include "runtime/cuda/capture.h"
#include "runtime/cuda/lifetime.h"
#include "runtime/cuda/stream.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::cuda {
namespace {

/// A program may go on failing and never ask. Past this many, only reads of the arrays give the errors.
constexpr std::size_t kMostUnread = 1024;

struct Unread {
  std::shared_ptr<CheckBatch> batch;
  int slot;
  std::shared_ptr<Report> report;
};

struct Checks {
  std::vector<std::shared_ptr<CheckPage>> pages;  ///< A page is free when only this list holds it.
  std::list<std::shared_ptr<CheckBatch>> unfinished;
  std::vector<Unread> unread;
};

Checks& checks() {
  static auto* const instance = new Checks;
  return *instance;
}

std::shared_ptr<CheckPage> take_page() {
  std::vector<std::shared_ptr<CheckPage>>& pages = checks().pages;
  const auto free = static_cast<std::size_t>(
      std::ranges::find_if(pages, [](const auto& page) { return page.use_count() == 1; }) - pages.begin());
  if (free == pages.size()) {
    // Pinning takes a millisecond whatever the size, so pages are made many at a time, and kept.
    const std::size_t count = std::max<std::size_t>(pages.size(), 64);
    const RelaxedCaptureMode relaxed;
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, count * sizeof(CheckPage), cudaHostAllocMapped | cudaHostAllocPortable),
          "allocating pinned memory");
    for (std::size_t i = 0; i < count; ++i) pages.emplace_back(static_cast<CheckPage*>(memory) + i, [](auto*) {});
  }
  return pages[free];
}

void finish(CheckBatch& batch) {
  batch.collect();
  batch.is_finished = true;
  batch.passed = ~batch.failed;
  batch.capture = nullptr;
  batch.done.reset();
  batch.spare_event.reset();
  batch.causes = {};
  batch.pages_read = {};
  if (batch.failed == 0) batch.page.reset();
}

void forget_finished_batches() {
  checks().unfinished.remove_if([](const auto& batch) { return batch->is_finished; });
}

/// The report of a failed check that lies behind the inputs of check `slot`, or null.
std::shared_ptr<Report> report_of_cause(CheckBatch& batch, int slot) {
  for (const Dependence& cause : batch.causes[slot]) {
    CheckBatch& earlier = *cause.batch;
    if (&earlier != &batch) earlier.collect();
    // A graph may have run again since the reduction looked, so its latest report serves.
    const bool takes_any = earlier.is_replayed() && (batch.reductions & slot_bit(slot)) != 0;
    for (const auto& [other, report] : earlier.reports) {
      if ((cause.slots & (takes_any ? ~std::uint64_t{0} : earlier.failed) & slot_bit(other)) != 0) return report;
    }
  }
  return nullptr;
}

void add_report(CheckBatch& batch, int slot, const KernelStatus& status) {
  std::shared_ptr<Report> report = report_of_cause(batch, slot);
  if (report == nullptr) {
    report = std::make_shared<Report>(Report{error_of(status)});
    std::vector<Unread>& unread = checks().unread;
    std::erase_if(unread, [](const Unread& entry) { return entry.report->is_read; });
    if (unread.size() < kMostUnread) unread.push_back({batch.shared_from_this(), slot, report});
  }
  batch.reports[slot] = std::move(report);
}

}  // namespace

CheckBatch& CheckBatch::open_for(const DeviceCall& call) {
  std::shared_ptr<CheckBatch>& open = call.capture() != nullptr ? call.capture()->checks : call.stream().checks;
  if (open == nullptr || open->is_closed) {
    poll_checks();
    auto batch = std::make_shared<CheckBatch>();
    batch->stream = &call.stream();
    batch->capture = call.capture();
    batch->page = take_page();
    if (!batch->is_replayed()) batch->spare_event = std::make_shared<Event>(call.context().device_id());
    open = checks().unfinished.emplace_back(std::move(batch));
  }
  return *open;
}

int CheckBatch::begin_check(std::vector<Dependence> its_causes) {
  causes.push_back(std::move(its_causes));
  page->statuses[issued] = {};
  ++launching;
  is_closed = issued + 1 == CheckPage::kSlots;
  return issued++;
}

void CheckBatch::end_check(StreamHandle handle) {
  if (--launching > 0 || !is_closed || is_replayed()) return;
  spare_event->record(handle);
  done = std::move(spare_event);
}

void CheckBatch::collect() {
  const GatePass pass(std::nothrow);
  // The exit handler has closed the gate, but the GPU is still there.
  if (is_finished || !(pass || is_rescuing())) return;
  for (int slot = 0; slot < issued; ++slot) {
    KernelStatus& status = page->statuses[slot];
    const bool is_known = reports.contains(slot) && !is_replayed();
    const bool is_written = (reductions & slot_bit(slot)) != 0 ? status.has_failed() : status.is_ready();
    if (is_written && !is_known) {
      add_report(*this, slot, status);
      if (is_replayed()) status.reopen();
    }
    const bool has_failed = reports.contains(slot) && status.has_failed();
    failed = has_failed ? failed | slot_bit(slot) : failed & ~slot_bit(slot);
  }
}

void CheckBatch::poll() {
  const GatePass pass(std::nothrow);
  if (pass && done != nullptr && done->has_happened()) return finish(*this);
  collect();
}

std::uint64_t CheckBatch::unresolved(std::uint64_t slots) const {
  slots &= ~passed;
  for (std::uint64_t rest = is_replayed() ? 0 : slots & harmless & failed; rest != 0; rest &= rest - 1) {
    const int slot = std::countr_zero(rest);
    if (reports.at(slot)->is_read) slots &= ~slot_bit(slot);
  }
  return slots;
}

void close_checks_of(Stream& stream) {
  CheckBatch* open = stream.checks.get();
  if (open == nullptr || open->is_closed || open->launching > 0) return;
  open->done = stream.mark();
  open->is_closed = open->done != nullptr;
}

void poll_checks() {
  std::vector<const Stream*> busy;  // A stream's batches end in order.
  for (const std::shared_ptr<CheckBatch>& batch : checks().unfinished) {
    if (batch->done == nullptr || std::ranges::count(busy, batch->stream) != 0) continue;
    batch->poll();
    if (!batch->is_finished) busy.push_back(batch->stream);
  }
  forget_finished_batches();
}

void collect_all_checks() {
  for (const std::shared_ptr<CheckBatch>& batch : checks().unfinished) batch->collect();
}

void move_checks_of(const Capture& capture, Stream& stream) {
  for (const std::shared_ptr<CheckBatch>& batch : checks().unfinished) {
    if (batch->capture == &capture) batch->stream = &stream;
  }
}

void finish_checks_of(const Capture& capture) {
  for (const std::shared_ptr<CheckBatch>& batch : checks().unfinished) {
    if (batch->capture == &capture) finish(*batch);
  }
  forget_finished_batches();
}

std::optional<Error> take_unread_error(const std::function<bool(const CheckBatch&, int slot)>& selects) {
  collect_all_checks();
  std::optional<Error> oldest;
  int others = 0;
  for (const auto& [batch, slot, report] : checks().unread) {
    if (report->is_read || (batch->for_nobody & slot_bit(slot)) != 0 || !selects(*batch, slot)) continue;
    report->is_read = true;
    others += oldest ? 1 : 0;
    if (!oldest) oldest = report->error;
  }
  std::erase_if(checks().unread, [](const Unread& entry) { return entry.report->is_read; });
  if (!oldest || others == 0) return oldest;
  return Error(oldest->kind(),
               fmt::format("{} (and {} later errors that nobody has read)", oldest->what(), others));
}

}  // namespace ndrt::detail::cuda
