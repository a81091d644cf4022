#include "ops/elementwise/formula_op.h"

#include "runtime/src/fail.h"
#include "runtime/src/layout.h"

namespace ndrt::inline v1::detail {

void infer_formula(Inference& call, Domain domain, bool gives_bool) {
  const DType dtype = convert_to_common(call, domain);
  Shape shape = call.input(0).shape();
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    const ArrayView& input = call.input(i);
    if (input.is_number() && !number_fits(input, dtype)) {
      fail(ErrorKind::value, "{} does not fit {}; convert the array with astype", read_number<double>(input),
           dtype);
    }
    if (input.shape() != shape) shape = broadcast_shapes(shape, input.shape());
  }
  call.output(shape, gives_bool ? DType::bool_ : dtype);
}

}  // namespace ndrt::inline v1::detail
