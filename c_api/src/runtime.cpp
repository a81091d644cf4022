#include <ndrt/runtime/memory.h>
#include <ndrt/runtime/warnings.h>

#include "c_api/src/boundary.h"

using namespace ndrt;
using namespace ndrt::detail::c;

static_assert(NDRT_ERROR_VALUE == static_cast<int>(ErrorKind::value) &&
              NDRT_ERROR_DEVICE_FAULT == static_cast<int>(ErrorKind::device_fault));

int32_t ndrt_c_api_version() { return NDRT_C_API_VERSION; }
const char* ndrt_version() { return NDRT_VERSION; }

ndrt_status ndrt_set_warning_handler(ndrt_warning_handler handler, void* user_data) {
  return guarded(__func__, [&] {
    const auto call = [=](std::string_view message) { handler(user_data, std::string(message).c_str()); };
    set_warning_handler(handler == nullptr ? WarningHandler() : call);
  });
}

ndrt_status ndrt_num_gpus(int32_t* count) {
  return guarded(__func__, [&] { present(count, "count") = num_gpus(); });
}

ndrt_status ndrt_set_num_threads(int32_t count) {
  return guarded(__func__, [&] { set_num_threads(count); });
}

ndrt_status ndrt_waitall() { return on_streams(__func__, waitall); }
ndrt_status ndrt_check_errors() { return on_streams(__func__, check_errors); }

ndrt_status ndrt_set_allocator(ndrt_device device, ndrt_allocate_function allocate, ndrt_free_function deallocate,
                               void* user_data) {
  return guarded(__func__, [&] {
    Allocator allocator;
    if (allocate != nullptr) allocator.allocate = std::bind_front(allocate, user_data);
    if (deallocate != nullptr) allocator.free = std::bind_front(deallocate, user_data);
    set_allocator(context_of(device), allocator);
  });
}

ndrt_status ndrt_empty_cache(ndrt_device device) {
  return on_streams(__func__, [&] { empty_cache(context_of(device)); });
}
