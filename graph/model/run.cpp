#include "graph/model/run.h"

#include <ndrt/ops/registry.h>
#include <ndrt/runtime/from_host.h>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail::plan {
namespace {

/// The host's small blocks are aligned to less than a vector.
constexpr std::int64_t kAlignment = 64;

Shape strides_of(const Value& value) {
  if (!value.channels_last) return dense_strides(value.shape);
  Shape strides = value.shape;
  strides[1] = 1;
  std::int64_t stride = value.shape[1];
  for (std::size_t axis = strides.size(); axis-- > 2; stride *= value.shape[axis]) strides[axis] = stride;
  strides[0] = stride;
  return strides;
}

bool has_layout_of(const NDArray& array, const Value& value) {
  if (!value.channels_last) return array.is_dense();
  const Shape strides = strides_of(value);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (value.shape[axis] > 1 && array.strides()[axis] != strides[axis]) return false;
  }
  return true;
}

/// Whether a reshape is a view depends on strides, so only a run can tell who else has an array's memory.
bool is_sole_owner(const NDArray& array) {
  const std::shared_ptr<Storage>& storage = ArrayImpl::of(array).storage;
  return !ArrayImpl::is_shared(array) && storage.use_count() == 1 &&
         storage->bytes <= array.nbytes() + kAlignment && array.is_writable();
}

class Run {
 public:
  explicit Run(const Program& program) : program_(program), values_(program.values), arrays_(values_.size()) {}

  std::vector<NDArray> operator()(Arrays inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) admit(inputs[i], program_.inputs[i]);
    for (const Step& step : program_.steps) {
      try {
        take(step);
      } catch (const Error& error) {
        rethrow_in(step, error);
      }
      for (const ValueId id : step.released) arrays_[id] = NDArray();
    }
    return gather(program_.outputs);
  }

 private:
  const NDArray& at(ValueId id) const { return arrays_[id].defined() ? arrays_[id] : values_[id].array; }

  std::vector<NDArray> gather(const std::vector<ValueId>& ids) const {
    std::vector<NDArray> arrays;
    arrays.reserve(ids.size());
    for (const ValueId id : ids) arrays.push_back(at(id));
    return arrays;
  }

  void admit(const NDArray& input, ValueId id) {
    const Value& value = values_[id];
    const bool suits = input.context() == value.context && input.dtype() == value.dtype && !value.is_written &&
                       !view_of(input).is_number() && has_layout_of(input, value);
    arrays_[id] = suits ? input : allocate(value);
    if (!suits) convert_into(input, arrays_[id]);
  }

  /// Where a step's one output goes. Undefined if that is left to its op.
  NDArray destination(const Step& step) {
    const ValueId id = step.outputs[0];
    const Value& out = values_[id];
    if (out.whole != kNone) {
      NDArray& whole = arrays_[out.whole];
      if (!whole.defined()) whole = allocate(values_[out.whole]);
      return make_view(whole, out.shape, whole.strides(), out.first_channel * whole.strides()[1]);
    }
    if (arrays_[id].defined()) return arrays_[id];
    if (const NDArray& old = arrays_[step.reused]; old.defined() && is_sole_owner(old) && has_layout_of(old, out))
      return old;
    return step.fused != nullptr || out.channels_last ? allocate(out) : NDArray();
  }

  void take(const Step& step) {
    NDArray out = step.op == nullptr || step.takes_any_out() ? destination(step) : NDArray();
    if (!out.defined()) return take_call(step);
    if (step.op != nullptr) {
      call_op(*step.op, gather(step.inputs), step.options_ref(), out);
    } else if (const Fused* fused = step.fused.get(); fused != nullptr && fused->convolution != nullptr) {
      fused->convolution->run(at(step.inputs[0]), at(step.inputs[1]), out);
    } else if (fused != nullptr) {
      scale_channels(at(step.inputs[0]), fused->scale, fused->shift, at(step.inputs[1]), fused->epilogue, out);
    }
    arrays_[step.outputs[0]] = std::move(out);
  }

  void take_call(const Step& step) {
    std::vector<NDArray> results = call(step, gather(step.inputs), step.has_out ? gather(step.outputs) : Arrays());
    for (std::size_t i = 0; i < results.size() && !step.has_out; ++i) {
      const ValueId id = step.outputs[i];
      // What was a copy in the trace may be a view for other strides, and a write must not reach its source.
      if (values_[id].is_written && values_[id].base == id) make_own(results[i]);
      arrays_[id] = std::move(results[i]);
    }
  }

  const Program& program_;
  const std::vector<Value>& values_;
  std::vector<NDArray> arrays_;
};

}  // namespace

NDArray allocate(const Value& value) {
  const std::int64_t bytes = value.size() * itemsize(value.dtype);
  const bool aligns = !value.context.is_gpu();
  std::shared_ptr<Storage> storage = detail::allocate(DeviceCall(value.context), bytes + (aligns ? kAlignment : 0));
  std::byte* data = storage->data + (aligns ? -reinterpret_cast<std::uintptr_t>(storage->data) % kAlignment : 0);
  return ArrayImpl::make(std::move(storage), data, value.dtype, value.shape, strides_of(value));
}

void convert_into(const NDArray& source, const NDArray& destination) {
  const DType dtype = destination.dtype();
  if (source.dtype() == dtype) return source.copyto(destination);
  static const OpDef& cast = find_op("cast");
  call_op(cast, {source.as_in_context(destination.context())}, dtype, destination);
}

std::vector<NDArray> run(const Program& program, Arrays inputs) { return Run(program)(inputs); }

void make_own(NDArray& array) {
  if (array.defined() && !(is_sole_owner(array) && array.is_dense())) array = array.copy();
}

}  // namespace ndrt::detail::plan
