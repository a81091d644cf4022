// Lets the Python benchmarks call ndrt through ctypes, so that it is timed in the same process as its peers.

#include <ndrt/ndrt.h>

#include <cstring>
#include <iostream>

namespace {

using ndrt::NDArray;

ndrt::Context context_of(bool on_gpu) { return on_gpu ? ndrt::gpu() : ndrt::cpu(); }

/// An exception cannot cross ctypes, and no figure would mean anything after one.
template <class Action>
auto or_exit(const Action& action) noexcept {
  try {
    return action();
  } catch (const std::exception& error) {
    std::cerr << "ndrt failed: " << error.what() << '\n';
    std::_Exit(1);
  }
}

}  // namespace

extern "C" {

NDArray* bench_array(const void* values, const char* dtype_name, const std::int64_t* extents, int rank,
                     bool on_gpu) {
  return or_exit([&] {
    const NDArray host = ndrt::empty({extents, extents + rank}, ndrt::cpu(), ndrt::parse_dtype(dtype_name));
    ndrt::visit_dtype(host.dtype(), [&]<class T>(T) { std::memcpy(host.data<T>(), values, host.nbytes()); });
    return new NDArray(host.as_in_context(context_of(on_gpu)));
  });
}

void bench_free(const NDArray* array) { delete array; }

void bench_read(const NDArray* array, void* values) {
  or_exit([&] {
    const NDArray host = array->as_in_context(ndrt::cpu()).contiguous();
    ndrt::visit_dtype(host.dtype(), [&]<class T>(T) { std::memcpy(values, host.data<const T>(), host.nbytes()); });
  });
}

void bench_set_threads(int count) { ndrt::set_num_threads(count); }

/// The most memory that was in use since the last call, beyond what is in use now.
std::int64_t bench_extra_memory(bool on_gpu) {
  const ndrt::MemoryStats stats = ndrt::memory_stats(context_of(on_gpu));
  ndrt::reset_peak_memory(context_of(on_gpu));
  return stats.peak_in_use - stats.in_use;
}

/// `batch` is the logits, labels, data lengths and label lengths. Results go to `loss` and `grad`, if given.
void bench_ctc(const NDArray* const* batch, bool through_autograd, const NDArray* loss, const NDArray* grad) {
  or_exit([&] {
    const ndrt::CtcOptions lengths{*batch[2], *batch[3]};
    ndrt::CtcResult result;
    if (through_autograd) {
      if (!batch[0]->grad().defined()) batch[0]->attach_grad();
      const ndrt::autograd::Record record;
      result = {ndrt::ctc_loss(*batch[0], *batch[1], lengths), batch[0]->grad()};
      ndrt::autograd::backward(result.loss);
    } else {
      result = ndrt::ctc_loss_and_grad(*batch[0], *batch[1], lengths);
    }
    if (loss == nullptr) return;
    result.loss.copyto(*loss);
    result.grad.copyto(*grad);
  });
}
}
