// Lets the Python benchmarks call ndrt through ctypes, so that it is timed in the same process as its peers.

#include <ndrt/ndrt.h>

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

NDArray* bench_borrow(void* data, const char* dtype, const std::int64_t* extents, const std::int64_t* strides,
                      int rank, bool on_gpu) {
  return or_exit([&] {
    return ndrt::visit_dtype(ndrt::parse_dtype(dtype), [&]<class T>(T) {
      return new NDArray(ndrt::borrow(static_cast<T*>(data), {extents, extents + rank},
                                      {{strides, strides + rank}, context_of(on_gpu)}));
    });
  });
}

void bench_free(const NDArray* array) { delete array; }

/// A negative `axis` is not passed on.
void bench_op(const char* name, const NDArray* const* inputs, int count, int axis, const NDArray* out) {
  or_exit([&] {
    std::vector<NDArray> arrays;
    for (int i = 0; i < count; ++i) arrays.push_back(*inputs[i]);
    ndrt::invoke(name, arrays, axis < 0 ? ndrt::Attrs{} : ndrt::Attrs{{"axis", axis}}, *out);
  });
}

void bench_xavier(const NDArray* out) {
  or_exit([&] { ndrt::init::Xavier()("weight", *out); });
}

/// Adds two arrays into a new one, `calls` times.
void bench_small_adds(const NDArray* a, const NDArray* b, int calls) {
  or_exit([&] {
    const NDArray own_a = a->copy();
    const NDArray own_b = b->copy();
    for (int i = 0; i < calls; ++i) own_a + own_b;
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
