#pragma once

// Copies that keep the dtype, between any layouts and contexts. Source and destination must not overlap.

#include <ndrt/runtime/detail/plan.h>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {

struct Identity {
  template <class T>
  NDRT_INLINE T operator()(T value) const {
    return value;
  }
};

/// Calls `visitor(Word{}, destination, source)` with both views retyped as unsigned words of their width.
template <class Visitor>
void visit_as_words(const ArrayView& destination, const ArrayView& source, const Visitor& visitor) {
  visit_word(destination.dtype(), [&]<class Word>(Word word) {
    visitor(word, ArrayImpl::retyped(destination, dtype_of<Word>), ArrayImpl::retyped(source, dtype_of<Word>));
  });
}

/// Copies operand 1 to operand 0 on the CPU. Both are unsigned words of one width.
void run_copy(const Plan& plan);

/// The strided copy, on one device. `source` is broadcast, and may be a number of any type.
void copy_elements(Context context, StreamHandle stream, const ArrayView& destination, const ArrayView& source);

/// A dense copy on the same context.
NDArray dense_copy(const NDArray& source);

/// Waits for the values, but ignores their checks. During exit the values come from the shadow.
void read_to_host(const ArrayView& destination, const NDArray& source);

/// `source` itself if it is dense and on the host, else a copy made by read_to_host.
NDArray dense_on_host(const NDArray& source);

void write_from_host(const NDArray& destination, const ArrayView& source);

/// Between any two contexts. A spoiled array is refused by the host, and spoils a GPU's.
void transfer(const NDArray& destination, const NDArray& source);

}  // namespace ndrt::detail
