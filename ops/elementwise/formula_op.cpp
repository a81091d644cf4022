#include "ops/elementwise/formula_op.h"

#include <ndrt/ops/custom.h>

#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail {
namespace {

Shape broadcast_of_inputs(const Inference& call) {
  Shape shape = call.input(0).shape();
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    if (call.input(i).ndim() > 0) shape = broadcast_shapes(shape, call.input(i).shape());
  }
  return shape;
}

/// The dtype to compute in, so that an operand which did not count towards `result`, being a number or 0-d, is not
/// cut down to it first.
DType dtype_that_holds(const ArrayView& operand, DType result, bool gives_bool) {
  if (is_floating(result)) {
    return !gives_bool && !operand.is_number() && operand.ndim() == 0 && itemsize(operand.dtype()) > 2
               ? widened(result)
               : result;
  }
  if (result == DType::bool_) return result;
  if (!operand.is_number()) return gives_bool ? promote(result, operand.dtype()) : result;
  if (number_fits(operand, result)) return result;
  // A comparison has an answer all the same.
  if (gives_bool) return number_fits(operand, DType::int64) ? DType::int64 : DType::float64;
  fail(ErrorKind::value, "{} does not fit {}; convert the array with astype", read_number<double>(operand), result);
}

}  // namespace

void infer_formula(Inference& call, Domain domain, bool gives_bool) {
  if (call.num_inputs() == 2 && domain != Domain::truth) {
    // The common case has nothing to promote or broadcast, and the general rules would show in a small op.
    const ArrayView& a = call.input(0);
    const ArrayView& b = call.input(1);
    if (a.dtype() == b.dtype() && is_floating(a.dtype()) && a.ndim() > 0 && a.shape() == b.shape()) {
      return call.output(a.shape(), gives_bool ? DType::bool_ : a.dtype());
    }
  }
  const std::size_t first = call.num_inputs() == 3 ? 1 : 0;
  if (first == 1) call.convert(0, DType::bool_);
  const DType result = common_dtype(call, domain, first);
  DType computed = result;
  for (std::size_t i = first; i < call.num_inputs(); ++i)
    computed = dtype_that_holds(call.input(i), computed, gives_bool);
  for (std::size_t i = first; i < call.num_inputs(); ++i) call.convert(i, computed);
  call.output(broadcast_of_inputs(call), gives_bool ? DType::bool_ : result, gives_bool ? DType::bool_ : computed);
}

void declare_broadcast_output(Inference& call, DType dtype) { call.output(broadcast_of_inputs(call), dtype); }

void check_elementwise(const KernelCall& call, DType out, std::initializer_list<DType> in, bool has_gpu_code) {
  if (call.context().is_gpu() && !has_gpu_code) {
    fail(ErrorKind::device, "its kernel was compiled without nvcc, so it cannot run on {}; put it in a .cu file",
         call.context());
  }
  if (call.output().dtype() != out)
    fail(ErrorKind::type, "the functor gives {}, but the output is {}", out, call.output().dtype());
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (!call.input(i).is_number() && call.input(i).dtype() != in.begin()[i]) {
      fail(ErrorKind::type, "the functor takes {} as input {}, got {}", in.begin()[i], i, call.input(i).dtype());
    }
  }
}

}  // namespace ndrt::inline v1::detail
