// Lets the Python benchmarks call ndrt through ctypes, so that it is timed in the same process as its peers.

#include <ndrt/ndrt.h>

#include <iostream>

#include "examples/sentence_encoder/encoder.h"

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

Encoder* bench_load_encoder(const char* path, bool on_gpu) {
  return or_exit([&] { return new Encoder(path, context_of(on_gpu)); });
}

void bench_free_encoder(const Encoder* encoder) { delete encoder; }

/// `tokens` holds one sentence after the other.
void bench_encode(const Encoder* encoder, const int* tokens, const int* lengths, int count, const NDArray* out) {
  or_exit([&] {
    Encoder::Sentences sentences;
    for (int i = 0; i < count; tokens += lengths[i++]) sentences.emplace_back(tokens, tokens + lengths[i]);
    (*encoder)(sentences).copyto(*out);
  });
}

void bench_set_threads(int count) { ndrt::set_num_threads(count); }
}
