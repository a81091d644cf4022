#include "ops/elementwise/formula_op.h"

#include <ndrt/ops/custom.h>

#include <cfloat>

#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

Shape broadcast_of_inputs(const Inference& call) {
  Shape shape = call.input(0).shape();
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    if (call.input(i).ndim() > 0) shape = broadcast_shapes(shape, call.input(i).shape());
  }
  return shape;
}

/// Whether a number would become 0 or infinite as a float32, or lose digits as a subnormal one.
bool is_beyond_float32(const ArrayView& number) {
  const double size = std::abs(read_number<double>(number));
  return (size > 0 && size < FLT_MIN) || (size > FLT_MAX && size <= DBL_MAX);
}

DType dtype_that_holds_number(const ArrayView& number, DType result, bool gives_bool) {
  if (is_floating(result)) {
    const auto vanishes = [&] {
      return result == DType::float16 && read_number<float16>(number) == 0 && read_number<double>(number) != 0;
    };
    const bool is_lost = is_beyond_float32(number) || (gives_bool && (!number_fits(number, result) || vanishes()));
    return is_lost ? DType::float64 : result;
  }
  if (number_fits(number, result)) return result;
  // A comparison has an answer all the same.
  if (gives_bool) return number_fits(number, DType::int64) ? DType::int64 : DType::float64;
  fail(ErrorKind::value, "{} does not fit {}; convert the array with astype", read_number<double>(number), result);
}

/// The dtype to compute in, so that an operand which did not count towards `result`, being a number, 0-d or of a
/// lower category, is not cut down to it first.
DType dtype_that_holds(const ArrayView& operand, DType result, bool gives_bool) {
  if (result == DType::bool_ || operand.dtype() == result) return result;
  if (operand.is_number()) return dtype_that_holds_number(operand, result, gives_bool);
  if (!is_floating(result)) return promote(result, operand.dtype());
  // A float is compared as the result's type would hold it, as a number is.
  if (is_floating(operand.dtype())) return gives_bool ? result : promote(result, operand.dtype());
  if (Capacity(result).holds_all(operand.dtype())) return result;
  return gives_bool ? DType::float64 : widened(result);
}

}  // namespace

void infer_formula(Inference& call, Domain domain, bool gives_bool, bool takes_condition) {
  if (call.num_inputs() == 2 && domain != Domain::truth) {
    // The common case has nothing to promote or broadcast, and the general rules would show in a small op.
    const ArrayView& a = call.input(0);
    const ArrayView& b = call.input(1);
    if (a.dtype() == b.dtype() && is_floating(a.dtype()) && a.ndim() > 0 && a.shape() == b.shape()) {
      return call.output(a.shape(), gives_bool ? DType::bool_ : a.dtype());
    }
  }
  const std::size_t first = takes_condition ? 1 : 0;
  if (first == 1) call.convert(0, DType::bool_);
  const DType result = common_dtype(call, domain, first);
  DType computed = result;
  for (std::size_t i = first; i < call.num_inputs(); ++i) {
    // `where` stores a number as it is.
    if (first == 1 && call.input(i).is_number()) check_fits(call.input(i), result);
    computed = dtype_that_holds(call.input(i), computed, gives_bool);
  }
  for (std::size_t i = first; i < call.num_inputs(); ++i) call.convert(i, computed);
  call.output(broadcast_of_inputs(call), gives_bool ? DType::bool_ : result, gives_bool ? DType::bool_ : computed);
}

NDArray output_grad_for(const Backward& call, std::size_t i) {
  const NDArray& grad = call.output_grad();
  // A float16 may not hold the terms of a sum that it holds, and no half type holds the gradient of a wider
  // operand.
  const bool widens = call.input_dtype(i) != grad.dtype() ||
                      (grad.dtype() == DType::float16 && call.input_shape(i) != grad.shape());
  return widens ? widened(grad) : grad;
}

void set_operand_grad(Backward& call, std::size_t i, const OpDef& gradient) {
  if (call.needs_grad(i))
    call.set_grad(i, call_op(gradient, {output_grad_for(call, i), call.input(0), call.input(1)}));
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

}  // namespace ndrt::detail
