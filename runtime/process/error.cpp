#include <fmt/args.h>

#include <system_error>

#include "runtime/internal/fail.h"

namespace ndrt {

Error::Error(ErrorKind kind, const std::string& message, int system_code)
    : std::runtime_error(message), kind_(kind), system_code_(system_code) {}

namespace detail {
namespace {

/// Made when the library loads, and never destroyed: once memory has run out, it is too late to make.
const Error* const kOutOfMemory = new Error(ErrorKind::out_of_memory, "the host is out of memory");

std::string describe_report(const KernelStatus& status) {
  fmt::dynamic_format_arg_store<fmt::format_context> values;
  for (int i = 0; i < KernelStatus::kMaxValues; ++i) {
    if (((status.real_mask >> i) & 1U) != 0) {
      values.push_back(bit_cast<double>(status.values[i]));
    } else {
      values.push_back(status.values[i]);
    }
  }
  try {
    return fmt::vformat(status.message, values);
  } catch (const fmt::format_error&) {
    return status.message;  // A user's op may have stray braces in its message.
  }
}

}  // namespace

void throw_too_many_entries(std::size_t capacity) {
  fail(ErrorKind::value, "expected at most {} axes or entries, got more", capacity);
}

void throw_no_such_axis(std::int64_t axis, std::size_t rank) {
  fail(ErrorKind::index, "a shape of {} axes has no axis {}", rank, axis);
}

Status status_of_exception() noexcept try {
  try {
    throw;
  } catch (const Error& error) {
    return Status(error);
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::system_error& error) {
    return Status(Error(ErrorKind::io, error.what(), error.code().value()));
  } catch (const std::exception& error) {
    return Status(Error(ErrorKind::state, error.what()));
  } catch (...) {
    return Status(Error(ErrorKind::state, "an exception of unknown type was thrown"));
  }
} catch (const std::bad_alloc&) {
  return Status(*kOutOfMemory);
}

Error error_of(const KernelStatus& status) {
  return {status.kind, fmt::format("{}: {}", status.op, describe_report(status))};
}

std::string describe_bytes(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto amount = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}iB", amount, *unit);
}

}  // namespace detail
}  // namespace ndrt
