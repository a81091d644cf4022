#include "ops/elementwise/formula_op.h"

#include <ndrt/ops/custom.h>

#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail {

void infer_formula(Inference& call, Domain domain, bool gives_bool) {
  const std::size_t first = call.num_inputs() == 3 ? 1 : 0;
  if (first == 1) call.convert(0, DType::bool_);
  DType dtype = common_dtype(call, domain, first);
  for (std::size_t i = first; i < call.num_inputs(); ++i) {
    if (!call.input(i).is_number() || number_fits(call.input(i), dtype)) continue;
    // A comparison has an answer all the same.
    if (!gives_bool) {
      fail(ErrorKind::value, "{} does not fit {}; convert the array with astype",
           read_number<double>(call.input(i)), dtype);
    }
    dtype = number_fits(call.input(i), DType::int64) ? DType::int64 : DType::float64;
  }
  for (std::size_t i = first; i < call.num_inputs(); ++i) call.convert(i, dtype);
  declare_broadcast_output(call, gives_bool ? DType::bool_ : dtype);
}

void declare_broadcast_output(Inference& call, DType dtype) {
  const Shape* shape = &call.input(0).shape();
  Shape broadcast;
  for (std::size_t i = 1; i < call.num_inputs(); ++i) {
    const Shape& other = call.input(i).shape();
    if (!other.empty() && other != *shape) shape = &(broadcast = broadcast_shapes(*shape, other));
  }
  call.output(*shape, dtype);
}

}  // namespace ndrt::inline v1::detail
