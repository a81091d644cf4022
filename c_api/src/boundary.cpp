#include "c_api/src/boundary.h"

#include <pthread.h>

#include <cstdlib>
#include <cstring>

#include "runtime/internal/gpu.h"

namespace ndrt::detail::c {
namespace {

// None of these has a destructor, since an embedder may call in from its destructors, as a thread or the process
// ends.
constinit thread_local const char* last_error = "";
constinit thread_local StreamHandle streams[cuda::kMaxDevices] = {};
constinit thread_local int devices_with_streams = 0;

/// Keeps a copy of `message` until the next one, or until the thread ends.
void keep_message(const std::string& message) {
  static const pthread_key_t key = [] {
    pthread_key_t created = 0;
    pthread_key_create(&created, [](void* text) {
      last_error = "";
      std::free(text);
    });
    return created;
  }();
  char* copy = strdup(message.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  std::free(pthread_getspecific(key));
  pthread_setspecific(key, copy);
  last_error = copy;
}

std::pair<ndrt_status, std::string> describe_failure(const char* function) {
  try {
    throw;
  } catch (const BadArgument& error) {
    return {static_cast<ndrt_status>(error.kind()), fmt::format("{}: {}", function, error.what())};
  } catch (const Error& error) {
    return {static_cast<ndrt_status>(error.kind()), error.what()};
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    return {NDRT_ERROR_OTHER, fmt::format("{}: {}", function, error.what())};
  } catch (...) {
    return {NDRT_ERROR_OTHER, fmt::format("{}: an exception of unknown type was thrown", function)};
  }
}

}  // namespace

ndrt_status note_failure(const char* function) noexcept try {
  const auto [status, message] = describe_failure(function);
  keep_message(message);
  return status;
} catch (...) {
  last_error = "the host is out of memory";
  return NDRT_ERROR_OUT_OF_MEMORY;
}

std::forward_list<StreamScope> enter_thread_streams() {
  std::forward_list<StreamScope> scopes;
  for (int device = 0; device < devices_with_streams; ++device) {
    // Without the GPU, work on the CPU and on rescued values must go on. A GPU op gives the reason itself.
    if (streams[device] != nullptr && cuda::takes_work()) scopes.emplace_front(gpu(device), streams[device]);
  }
  return scopes;
}

void refuse_null(const char* name) { throw BadArgument(ErrorKind::value, fmt::format("{} is null", name)); }

std::vector<NDArray> optional_arrays(ndrt_array* const* handles, std::size_t count, const char* name) {
  std::vector<NDArray> arrays;
  arrays.reserve(count);
  for (const ndrt_array* handle : list_of(handles, count, name)) {
    arrays.push_back(handle == nullptr ? NDArray() : handle->array);
  }
  return arrays;
}

std::vector<NDArray> arrays_of(ndrt_array* const* handles, std::size_t count, const char* name) {
  std::vector<NDArray> arrays = optional_arrays(handles, count, name);
  for (std::size_t i = 0; i < count; ++i) {
    if (!arrays[i].defined()) refuse_null(fmt::format("{}[{}]", name, i).c_str());
  }
  return arrays;
}

void check_flags(std::uint32_t flags, std::uint32_t known) {
  if ((flags & ~known) != 0)
    throw BadArgument(ErrorKind::value, fmt::format("unknown flags {:#x}", flags & ~known));
}

}  // namespace ndrt::detail::c

using namespace ndrt::detail::c;

const char* ndrt_last_error() { return last_error; }

ndrt_status ndrt_set_stream(ndrt_device device, void* stream) {
  return guarded(__func__, [&] {
    if (!context_of(device).is_gpu()) {
      if (stream != nullptr) throw BadArgument(ndrt::ErrorKind::value, "the CPU has no streams");
      return;
    }
    streams[device] = static_cast<ndrt::StreamHandle>(stream);
    devices_with_streams = std::max(devices_with_streams, device + 1);
  });
}
