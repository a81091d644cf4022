// A convolution for inference on the GPU: how its weights are laid out, and which kernels a call gets.

#include <ndrt/ops/creation.h>
#include <ndrt/ops/views.h>

#include <algorithm>

#include "ops/convolution/gpu/channels_last.h"
#include "ops/convolution/gpu/fused_kernels.h"
#include "ops/convolution/gpu/two_passes.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace fused {
namespace {

struct PadOptions {
  std::int64_t groups = 1;
};

constexpr OpDef kPadChannels = {
    .name = "pad_channels",
    .inputs = {{.name = "data"}, {.name = "padded", .mutated = true, .replaced = true}},
    .options = describe_options<PadOptions>(),
    .infer = [](Inference&) {},
    .gpu =
        [](const KernelCall& call) {
          pad_channels(call.stream(), Images(call.input(1)), Images(call.input(0)),
                       call.options<PadOptions>().groups);
        },
    .constant = true,
    .error_name = "convolution",
};

/// A call whose arrays dispatch will hand on as they are.
struct Launch {
  const Call* call = nullptr;
  std::optional<GemmPlan> plan;  ///< None for the depthwise kernel.
};

constexpr OpDef kFusedConvolution = {
    .name = "fused_gpu_convolution",
    .inputs = {{.name = "data"}, {.name = "weights"}, {.name = "table"}, {.name = "residual", .optional = true}},
    .options = describe_options<Launch>(),
    .infer =
        [](Inference& inference) {
          const auto& [call, plan] = inference.options<Launch>();
          Shape shape{call->shape.batch, call->shape.filters};
          for (int axis = 3 - call->shape.spatial_axes; axis < 3; ++axis) shape.push_back(call->shape.output[axis]);
          inference.output(shape, call->dtype);
          if (plan) inference.workspace(plan->workspace_bytes);
        },
    .gpu =
        [](const KernelCall& kernel) {
          const auto& launch = kernel.options<Launch>();
          Call call = *launch.call;
          call.stream = kernel.stream();
          launch.plan ? implicit_gemm(call, *launch.plan, kernel.workspace().data()) : depthwise(call);
        },
    .constant = true,
    .in_place = true,
    .error_name = "convolution",
};

NDArray empty_channels_last(const Shape& shape, const NDArray& like) {
  const NDArray memory = ArrayImpl::allocate(DeviceCall(like.context()), {checked_size(shape)}, like.dtype());
  return make_view(memory, shape, channels_last_strides(shape));
}

/// Of an array with no negative strides, in elements.
std::int64_t reach(const Images& images) {
  std::int64_t last = 0;
  for (int axis = 0; axis < 5; ++axis) last += (images.extents[axis] - 1) * images.strides[axis];
  return last + 1;
}

bool is_depthwise(const FusedConvolutionSpec& spec) {
  const Shape& shape = spec.weight.shape();
  return shape.size() <= 4 && shape[1] == 1 && shape[0] == spec.options.num_group &&
         shape[0] % kDepthwiseChannels == 0;
}

class OnGpu final : public FusedConvolution {
 public:
  explicit OnGpu(const FusedConvolutionSpec& spec)
      : two_passes_(spec),
        is_depthwise_(is_depthwise(spec)),
        groups_(is_depthwise_ ? 1 : spec.options.num_group),
        filters_(spec.weight.shape()[0] / groups_),
        width_(is_depthwise_ ? kDepthwiseChannels : kPacketBytes / itemsize(spec.weight.dtype())),
        weights_(is_depthwise_ ? depthwise_weights(spec.weight) : gemm_weights(spec.weight)),
        table_(table(spec)) {}

  bool prefers_channels_last(const Shape&) const override { return true; }

  void run(const NDArray& x, const NDArray& residual, const NDArray& out) const override {
    const std::optional<ConvolutionShape> shape = two_passes_.shape_for(x, residual, out);
    if (!shape || !fits_indices(x, out)) return two_passes_.run(x, residual, out);
    Call call{.device = out.context().device_id(), .dtype = out.dtype(), .shape = *shape};
    const NDArray input = readable(x, out);
    NDArray added = residual;
    NDArray written = out;
    const auto fits = [&](const NDArray& array) {
      return !is_depthwise_ || Images(view_of(array)).has_packets(width_);
    };
    if (!fits(out)) written = empty_channels_last(out.shape(), out);
    // Dispatch would put a dense copy in the place of an input whose addresses meet the result's.
    if (residual.defined() && (!fits(residual) || (may_overlap(view_of(residual), view_of(written)) &&
                                                   !same_elements(view_of(residual), view_of(written))))) {
      added = empty_channels_last(out.shape(), out);
      residual.copyto(added);
    }
    const auto* const table = reinterpret_cast<const float*>(address(view_of(table_)));
    const std::int64_t line = table_.size() / 3;
    const Epilogue& epilogue = two_passes_.spec().epilogue;
    call.x = Images(view_of(input));
    call.weights = address(view_of(weights_));
    call.finish = {table, table + line,
                   epilogue.slopes.defined() || epilogue.slope != 1 ? table + 2 * line : nullptr,
                   static_cast<float>(epilogue.lowest), static_cast<float>(epilogue.highest)};
    if (added.defined()) call.residual = Images(view_of(added));
    call.out = Images(view_of(written));
    const Launch launch{&call, is_depthwise_ ? std::nullopt : std::optional(plan_gemm(call))};
    if (launch.plan && is_library_faster(call, *launch.plan) && two_passes_.has_engine(*shape))
      return two_passes_.run(input, added, out);
    call_op(kFusedConvolution, {input, weights_, table_, added}, launch, written);
    if (!fits(out)) written.copyto(out);
  }

 private:
  bool fits_indices(const NDArray& x, const NDArray& out) const {
    const auto padded_size = [&](const NDArray& array, std::int64_t multiple) {
      return array.size() / array.shape()[1] * groups_ * round_up(array.shape()[1] / groups_, multiple);
    };
    return padded_size(x, kPacketBytes / itemsize(x.dtype())) <= kMostIndex && padded_size(out, 4) <= kMostIndex;
  }

  /// `x`, or a copy that has whole packets.
  NDArray readable(const NDArray& x, const NDArray& out) const {
    const Images images(view_of(x));
    const std::int64_t channels = x.shape()[1] / groups_;
    if (channels % width_ == 0 && images.has_packets(width_) && reach(images) <= kMostIndex &&
        !may_overlap(view_of(x), view_of(out)))
      return x;
    Shape shape = x.shape();
    shape[1] = groups_ * round_up(channels, kPacketBytes / images.item_bytes);
    NDArray padded = empty_channels_last(shape, x);
    call_op(kPadChannels, {x, padded}, PadOptions{groups_});
    return padded;
  }

  NDArray depthwise_weights(const NDArray& weight) const {
    return transpose(reshape(weight.detach(), {filters_, -1})).astype(DType::float32);
  }

  /// (groups, kernel positions, padded channels, padded filters)
  NDArray gemm_weights(const NDArray& weight) const {
    const std::int64_t channels = weight.shape()[1];
    const NDArray moved = transpose(reshape(weight.detach(), {groups_, filters_, channels, -1}), {0, 3, 2, 1});
    const Shape shape{groups_, moved.shape()[1], round_up(channels, width_), round_up(filters_, kFilterBlock)};
    NDArray padded = zeros(shape, weight.context(), weight.dtype());
    padded[{ellipsis, Slice{0, channels}, Slice{0, filters_}}] = moved;
    if (itemsize(weight.dtype()) == 4) return padded;
    // In each block, the pairs that a lane sums go where the tensor cores give them to it.
    return swapaxes(reshape(padded, {-1, 4, 4, 2}), 1, 2).copy();
  }

  /// The scales, biases and slopes: (3, groups, padded filters).
  NDArray table(const FusedConvolutionSpec& spec) const {
    NDArray table = zeros({3, groups_, round_up(filters_, kFilterBlock)}, spec.weight.context());
    const auto fill = [&](int line, const NDArray& values, double fallback) {
      table[{line, Slice{}, Slice{0, filters_}}] =
          values.defined() ? Operand(reshape(values.detach(), {groups_, filters_})) : Operand(fallback);
    };
    fill(0, spec.scale, 1);
    fill(1, spec.bias, 0);
    fill(2, spec.epilogue.slopes, spec.epilogue.slope);
    return table;
  }

  TwoPasses two_passes_;
  bool is_depthwise_;
  // As the kernels see them: for the depthwise one, all filters are one group.
  std::int64_t groups_;
  std::int64_t filters_;
  std::int64_t width_;  ///< The channels that a thread loads at once.
  NDArray weights_;
  NDArray table_;
};

bool suits_gemm(const FusedConvolutionSpec& spec) {
  const Shape& shape = spec.weight.shape();
  std::int64_t extents = 5 - std::ssize(shape);
  for (std::size_t axis = 2; axis < shape.size(); ++axis) extents += shape[axis];
  const std::int64_t groups = spec.options.num_group;
  // A group of less than a packet would be nearly all padding.
  const bool has_wide_groups = groups == 1 || shape[0] / groups * itemsize(spec.weight.dtype()) >= kPacketBytes;
  return extents <= kMostKernelExtents && has_wide_groups &&
         spec.weight.size() / shape[0] / shape[1] * round_up(shape[1], 8) * groups *
                 round_up(shape[0] / groups, kFilterBlock) <=
             kMostIndex;
}

}  // namespace
}  // namespace fused

std::shared_ptr<const FusedConvolution> fuse_convolution_on_gpu(const FusedConvolutionSpec& spec) {
  const DType dtype = spec.weight.dtype();
  if (!is_floating(dtype) || dtype == DType::float64 || spec.weight.size() == 0) return nullptr;
  if (const DeviceCall device(spec.weight.context());
      (fused::is_depthwise(spec) || fused::suits_gemm(spec)) && fused::has_kernels())
    return std::make_shared<const fused::OnGpu>(spec);
  const bool suits_tensor_cores = itemsize(dtype) == 2 && spec.weight.shape()[1] > 1 && cudnn_backend() != nullptr;
  return suits_tensor_cores ? std::make_shared<const fused::TwoPasses>(spec) : nullptr;
}

}  // namespace ndrt::detail
