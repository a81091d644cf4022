// The sum of several arrays, in one pass where they are floats of one dtype.

#include "ops/elementwise/add_n.h"

#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/detail/map_cpu.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

template <class T>
void add_terms_on_cpu(const Terms& terms, T* total) {
  parallel_for(terms.size, kMapGrain, [&](std::int64_t begin, std::int64_t end) {
    vectorized([&terms, total, begin, end] {
      // Short batches keep the memory busy with every term at once.
      constexpr std::int64_t kBatch = 256;
      for (std::int64_t first = begin; first < end; first += kBatch) {
        const std::int64_t size = std::min(kBatch, end - first);
        const auto term = [&](int k) { return static_cast<const T*>(terms.data[k]) + first; };
        Compute<T> sums[kBatch];
        for (std::int64_t i = 0; i < size; ++i) sums[i] = term(0)[i] + term(1)[i];
        for (int k = 2; k + 1 < terms.count; ++k) {
          for (std::int64_t i = 0; i < size; ++i) sums[i] += term(k)[i];
        }
        const T* last = term(terms.count - 1);
        for (std::int64_t i = 0; i < size; ++i) total[first + i] = T(sums[i] + last[i]);
      }
    });
  });
}

/// Whether every input is the same permutation of a dense array, so that they can be added in memory's order.
bool are_permuted_alike(const ViewCall& call) {
  const ArrayView& first = call.input(0);
  if (first.is_dense()) return false;
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    if (call.input(i).strides() != first.strides()) return false;
  }
  const Plan plan({&first});
  return plan.rank == 1 && plan.axes[0].strides[0] == 1 && std::ranges::min(first.strides()) >= 0;
}

void infer_terms(Inference& call) {
  const ArrayView& first = call.input(0);
  if (!first.is_placeholder() && are_permuted_alike(call)) {
    call.workspace(first.size() * itemsize(first.dtype()));
  } else {
    for (std::size_t i = 0; i < call.num_inputs(); ++i) {
      if (!call.input(i).is_dense()) call.require_dense(i);
    }
  }
  call.output(first.shape(), first.dtype());
}

void add_terms(const KernelCall& call) {
  const ArrayView& out = call.output();
  Terms terms{.count = static_cast<int>(call.num_inputs()), .size = out.size()};
  for (int k = 0; k < terms.count; ++k) terms.data[k] = address(call.input(k));
  const bool is_permuted = !call.workspace().empty();
  void* total = is_permuted ? call.workspace().data() : address(out);
  if (!call.context().is_gpu()) {
    visit_domain<Domain::real>(out.dtype(), [&]<class T>(T) { add_terms_on_cpu(terms, static_cast<T*>(total)); });
  } else if constexpr (NDRT_WITH_CUDA) {
    add_terms_on_gpu(call.stream(), out.dtype(), terms, total);
  }
  if (is_permuted)
    copy_elements(call.context(), call.stream(), out, ArrayImpl::retyped(call.input(0), out.dtype(), total));
}

void terms_gradient(Backward& call) {
  for (std::size_t i = 0; call.has_input(i); ++i) call.set_grad(i, call.output_grad());
}

constexpr OpDef kAddTerms = {
    .name = "add_terms",
    .inputs = {{.name = "args", .variadic = true}},
    .infer = infer_terms,
    .cpu = add_terms,
    .gpu = add_terms,
    .gradient = terms_gradient,
    .dense_outputs = true,
    .error_name = "add_n",
};

bool suits_one_pass(Arrays terms) {
  const auto is_like_first = [&](const NDArray& term) {
    return term.dtype() == terms[0].dtype() && !view_of(term).is_number();
  };
  return terms.size() > 2 && terms.size() <= Terms::kMost && is_floating(terms[0].dtype()) &&
         std::ranges::all_of(terms, is_like_first);
}

}  // namespace

std::vector<NDArray> add_n_forward(const Forward& call) {
  const Arrays terms = call.inputs();
  if (terms.size() == 1) return {terms[0].copy()};
  DType dtype = terms[0].dtype();
  for (const NDArray& term : terms) {
    if (term.shape() != terms[0].shape()) {
      fail(ErrorKind::value, "expected arrays of one shape, got {} and {}", terms[0].shape(), term.shape());
    }
    dtype = promote(dtype, term.dtype());
  }
  if (suits_one_pass(terms)) return {call_op(kAddTerms, terms)};
  NDArray total = terms.size() == 2 ? terms[0] : widened(terms[0]);
  for (const NDArray& term : terms.subspan(1)) total = total + term;
  return {is_floating(dtype) ? with_dtype(total, dtype) : total};
}

}  // namespace ndrt::detail
