#include "gluon/distributed/group.h"

#include <ndrt/ops/creation.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/lifecycle.h"

namespace ndrt::detail {
namespace {

using namespace std::chrono_literals;

constinit std::atomic<double> timeout_seconds = 1800;
/// How long a rank that exits with a failure waits to tell the others, before it leaves them to mpirun.
constexpr double kFailedExitSeconds = 5;
/// Tells the programs that a rank starts, which inherit mpirun's variables, that its place is taken.
constexpr const char* kJoinedVariable = "NDRT_RANK_IS_TAKEN";

void* address_to_write(const NDArray& on_host) {
  ++storage_of(on_host).version;
  return address(view_of(on_host));
}

[[noreturn]] void refuse_to_wait(const char* call, int rank, double seconds) {
  fail(ErrorKind::state,
       "{}: rank {} has waited {} seconds for the others; every rank must make the same calls, and distributed's "
       "set_timeout allows longer",
       call, rank, seconds);
}

/// The first line in which two texts differ, from each.
std::pair<std::string, std::string> first_difference(const std::string& a, const std::string& b) {
  const auto common = static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
  const std::size_t start = common == 0 ? 0 : a.rfind('\n', common - 1) + 1;
  const auto line = [start](const std::string& text) {
    return start < text.size() ? text.substr(start, text.find('\n', start) - start) : "nothing more";
  };
  return {line(a), line(b)};
}

}  // namespace

std::uint64_t fingerprint_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a.
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash == 0 ? 1 : hash;
}

Group* Group::get() {
  // A destructor that ran then would wait for its own thread, below.
  static constinit thread_local std::atomic<bool> is_joining = false;
  if (is_joining) fail(ErrorKind::state, "distributed: a signal has interrupted this process while it was joining");
  static Group* const group = []() -> Group* {
    const Inside joining(is_joining);
    if (std::getenv(kJoinedVariable) != nullptr) return nullptr;
    // MPI can be started only once, so a second try gets the first one's error.
    static const Error* failure = nullptr;
    if (failure != nullptr) throw Error(*failure);
    try {
      return should_join() ? new Group : nullptr;
    } catch (const Error& error) {
      failure = new Error(error);
      throw;
    }
  }();
  return group;
}

void Group::set_timeout(double seconds) {
  if (!(seconds > 0)) fail(ErrorKind::value, "set_timeout: expected more than 0 seconds, got {}", seconds);
  timeout_seconds = seconds;
}

void Group::start_mpi() {
  int flag = 0;
  mpi_.check(mpi_.finalized(&flag));
  if (flag != 0) fail(ErrorKind::state, "distributed: the program has finalised MPI already");
  mpi_.check(mpi_.initialized(&flag));
  if (flag == 0) {
    mpi_thread_ = new MpiThread(mpi_);
    if (!mpi_thread_->wait_for_start(timeout_seconds)) refuse_to_wait("distributed", rank_, timeout_seconds);
  }
  int level = 0;
  mpi_.check(mpi_.query_thread(&level));
  main_thread_only_ = level <= Mpi::kThreadFunneled;
}

Group::Group() : process_(getpid()), rank_(number_in_environment("PMIX_RANK")) {
  start_mpi();
  check_usable("distributed");
  // A communicator of our own, on which errors are returned, and the program's messages never meet ours.
  const NDArray copy = zeros({1}, cpu(), DType::int64);
  auto* const slot = reinterpret_cast<Mpi::Handle*>(copy.mutable_data<std::int64_t>());
  run("distributed", timeout_seconds, copy,
      [&](Mpi::Handle* request) { return mpi_.comm_idup(mpi_.world, slot, request); });
  comm_ = *slot;
  mpi_.check(mpi_.comm_set_errhandler(comm_, mpi_.errors_return));
  mpi_.check(mpi_.comm_rank(comm_, &rank_));
  mpi_.check(mpi_.comm_size(comm_, &size_));
  check_joined(size_);
  local_rank_ = mpi_.rank_on_machine(comm_);
  messages_.resize(size_);

  // Whoever calls MPI_Finalize, it first deletes the attributes of MPI_COMM_SELF, while MPI still works.
  int key = 0;
  mpi_.check(mpi_.comm_create_keyval([](Mpi::Handle, int, void*, void*, void*, int* keep) { return *keep = 0; },
                                     [](Mpi::Handle, int, void* group, void*) {
                                       static_cast<Group*>(group)->leave(INFINITY);
                                       return 0;
                                     },
                                     &key, nullptr));
  mpi_.check(mpi_.comm_set_attr(mpi_.self, key, this));
  static Group* const joined = this;
  on_exit(ExitStep::process_group, [](int status) { joined->at_exit(status); });
  setenv(kJoinedVariable, "1", 1);
}

void Group::check_usable(const char* call) const {
  if (getpid() != process_)
    fail(ErrorKind::state, "{}: this process is a fork of rank {}, and cannot speak for it", call, rank_);
  if (abandoned_)
    fail(ErrorKind::state, "{}: the ranks are out of step since this error: {}", call, why_abandoned_.data());
  if (!why_closed_.empty()) fail(ErrorKind::state, "{}: {}", call, why_closed_);
  int is_main = 1;
  if (main_thread_only_) mpi_.check(mpi_.is_thread_main(&is_main));
  if (is_main == 0) {
    fail(ErrorKind::state,
         "{}: the program started MPI for one thread, and this is another; ask for MPI_THREAD_SERIALIZED", call);
  }
}

void Group::abandon(const char* reason) noexcept {
  if (!std::exchange(abandoned_, true)) std::snprintf(why_abandoned_.data(), why_abandoned_.size(), "%s", reason);
}

template <class Start>
void Group::run(const char* call, double patience, const NDArray& memory, const Start& start) try {
  Mpi::Handle request = nullptr;
  mpi_.check(start(&request));
  const auto began = std::chrono::steady_clock::now();
  for (int done = 0; mpi_.check(mpi_.test(&request, &done, nullptr)), done == 0;) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - began;
    if (waited.count() > patience) refuse_to_wait(call, rank_, patience);
    // Data moves only while MPI is being asked, but a wait for the others to arrive need not take a core.
    if (!memory.defined() && waited > 5ms) {
      std::this_thread::sleep_for(100us);
    } else {
      std::this_thread::yield();
    }
  }
} catch (const std::exception& error) {
  // An abandoned group makes no more requests, so one array at most is ever kept.
  alignas(NDArray) static std::byte kept[sizeof(NDArray)];
  new (kept) NDArray(memory);
  abandon(error.what());
  throw;
}

void Group::gather_messages(const Message& own, const char* call, double patience) {
  messages_[rank_] = own;
  run(call, patience, {}, [&](Mpi::Handle* request) {
    return mpi_.iallgather(Mpi::in_place(), 0, mpi_.byte, messages_.data(), sizeof(Message), mpi_.byte, comm_,
                           request);
  });
}

std::vector<std::string> Group::gather_texts(const std::string& own, const char* call) try {
  const std::int64_t longest = std::ranges::max(messages_, {}, &Message::text_bytes).text_bytes;
  const NDArray all = zeros({size_, longest}, cpu(), DType::uint8);
  char* const rows = reinterpret_cast<char*>(all.mutable_data<std::uint8_t>());
  own.copy(rows + rank_ * longest, own.size());
  run(call, timeout_seconds, all, [&](Mpi::Handle* request) {
    return mpi_.iallgather(Mpi::in_place(), 0, mpi_.byte, rows, static_cast<int>(longest), mpi_.byte, comm_,
                           request);
  });
  std::vector<std::string> texts;
  for (int rank = 0; rank < size_; ++rank) texts.emplace_back(rows + rank * longest, messages_[rank].text_bytes);
  return texts;
} catch (const std::exception& error) {
  abandon(error.what());
  throw;
}

void Group::handshake(const char* call, const std::function<std::string()>& prepare, StepSummary* summary) {
  check_usable(call);
  // The other ranks are waiting at the outer handshake, so this one would put them out of step.
  if (is_preparing_)
    fail(ErrorKind::state, "{}: it needs all ranks, so it cannot be called from a schedule, or during a step",
         call);
  std::string text;
  std::exception_ptr failure;
  try {
    const Inside preparing(is_preparing_);
    text = fmt::format("a call to {}\n{}", call, prepare());
  } catch (const std::exception& error) {
    failure = std::current_exception();
    text = error.what();
  }
  const Message own{failure ? Status::failed : Status::ready, fingerprint_of(text), std::ssize(text),
                    summary == nullptr ? StepSummary() : *summary};
  gather_messages(own, call, timeout_seconds);

  const auto first_that = [&](const auto& condition) {
    return static_cast<int>(std::ranges::find_if(messages_, condition) - messages_.begin());
  };
  if (const int left = first_that([](const Message& other) { return other.status == Status::leaving; });
      left < size_) {
    why_closed_ = fmt::format("rank {} has exited, so the ranks can do no more together", left);
    if (failure) std::rethrow_exception(failure);
    check_usable(call);
  }
  const int failed = first_that([](const Message& other) { return other.status == Status::failed; });
  const int odd = first_that([&](const Message& other) { return other.fingerprint != messages_[0].fingerprint; });
  if (failed == size_ && odd == size_) {
    if (summary == nullptr) return;
    summary->batch_size = 0;
    for (const Message& other : messages_) {
      summary->batch_size += other.summary.batch_size;
      if (other.summary.selection != own.summary.selection) summary->selection = 0;
    }
    return;
  }

  const std::vector<std::string> texts = gather_texts(text, call);
  if (failure) std::rethrow_exception(failure);
  if (failed < size_) fail(ErrorKind::state, "{}: rank {} failed: {}", call, failed, texts[failed]);
  const auto [first, other] = first_difference(texts[0], texts[odd]);
  fail(ErrorKind::value, "{}: the ranks must agree, but where rank 0 has {}, rank {} has {}", call, first, odd,
       other);
}

void Group::sum(const NDArray& array) {
  run("allreduce", timeout_seconds, array, [&](Mpi::Handle* request) {
    return mpi_.iallreduce(Mpi::in_place(), address_to_write(array), static_cast<int>(array.size()),
                           mpi_.type(array.dtype()), mpi_.sum, comm_, request);
  });
}

void Group::broadcast(const NDArray& array, int root) {
  run("broadcast", timeout_seconds, array, [&](Mpi::Handle* request) {
    return mpi_.ibcast(address_to_write(array), static_cast<int>(array.nbytes()), mpi_.byte, root, comm_, request);
  });
}

bool Group::leave(double patience) noexcept {
  const std::unique_lock held(mutex_, std::try_to_lock);
  if (!held || getpid() != process_) return false;
  try {
    if (why_closed_.empty() && !abandoned_) {
      why_closed_ = "MPI has been finalised";
      gather_messages({Status::leaving}, "exit", patience);
    }
    return !abandoned_;
  } catch (const std::exception&) {
    return false;
  }
}

void Group::at_exit(int status) noexcept {
  // MPI_Finalize waits for every rank. Without it, mpirun ends the job.
  if (leave(status == 0 ? INFINITY : kFailedExitSeconds) && mpi_thread_ != nullptr) mpi_thread_->finalize();
}

}  // namespace ndrt::detail
