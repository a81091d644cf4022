#pragma once

// What a host program does with CUDA by itself, outside ndrt.

#include <ndrt/runtime/execution.h>
#include <ndrt/runtime/reporter.h>

#include <cstdint>
#include <memory>

namespace ndrt::test {

/// A non-blocking stream.
std::shared_ptr<CUstream_st> make_stream();

/// Waits on the GPU for `milliseconds`, and only then fills.
void slow_fill(StreamHandle stream, float* data, std::int64_t count, float value, int milliseconds);

void* allocate_on_stream(StreamHandle stream, std::size_t bytes);
void free_on_stream(StreamHandle stream, void* memory);

bool is_busy(StreamHandle stream);

void report_from_kernel(StreamHandle stream, const Reporter& reporter, int whole, double real);
void write_to_wild_address(StreamHandle stream);
void leave_a_failed_call_unchecked();

}  // namespace ndrt::test
