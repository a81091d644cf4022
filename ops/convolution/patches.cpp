// A convolution as products of its weights with unfolded patches, on either device. The output positions are cut
// into boxes, whose patches fit a workspace of bounded size. Half types are computed in float32.

#include <algorithm>

#include "ops/convolution/choice.h"
#include "ops/convolution/unfolding.h"
#include "ops/copy/cast.h"
#include "ops/engine/gemm/gemm.h"
#include "ops/engine/workspace.h"
#include "ops/internal/promotion.h"

namespace ndrt::detail {
namespace {

using Spatial = ConvolutionShape::Spatial;
using Position = std::array<std::int64_t, kPatchAxes>;

constexpr Spatial kOnes{1, 1, 1};

/// Whether the patches are the images themselves.
bool is_pointwise(const ConvolutionShape& shape) {
  return shape.kernel == kOnes && shape.stride == kOnes && shape.pad == Spatial{};
}

/// How a pass is cut, and its workspace.
struct Buffers {
  Buffers(Workspace& workspace, ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, bool on_gpu)
      : is_plain(widened(dtype) == dtype && !shape.channels_last),
        is_one_product(is_plain && is_pointwise(shape) && pass != ConvolutionPass::weight) {
    if (on_gpu)
      for_cublas = {workspace.take<std::byte>(kCublasWorkspace), static_cast<std::size_t>(kCublasWorkspace)};
    if (is_one_product) return;
    const std::int64_t width = itemsize(widened(dtype));
    const std::int64_t patch = shape.channels * volume(shape.kernel);
    const std::int64_t column_bytes = (patch + shape.filters) * width;
    // The CPU's boxes stay in its cache, unless that leaves too few columns to pay for reading the weights.
    constexpr std::int64_t kMostBytes = 64 << 20;
    const std::int64_t wanted = on_gpu ? kMostBytes : std::max<std::int64_t>((4 << 20) / column_bytes, 512);
    const std::int64_t most = std::clamp<std::int64_t>(kMostBytes / column_bytes, 1, wanted);
    const Position whole{shape.batch, shape.output[0], shape.output[1], shape.output[2]};
    std::int64_t columns = 1;
    for (int axis = kPatchAxes - 1; axis >= 0; --axis) {
      const bool follows_cut = axis + 1 < kPatchAxes && box[axis + 1] < whole[axis + 1];
      box[axis] = follows_cut ? 1 : ceil_div(whole[axis], ceil_div(whole[axis], most / columns));
      columns *= box[axis];
    }
    patches = workspace.take<std::byte>(patch, columns, width);
    outputs = workspace.take<std::byte>(shape.filters, columns, width);
    const auto take_weights = [&] { return workspace.take<std::byte>(shape.filters, patch / shape.groups, width); };
    if (!is_plain) weights = take_weights();
    if (pass == ConvolutionPass::weight && box != whole) weights_of_box = take_weights();
  }

  bool is_plain;  ///< A product can read the operands where they lie.
  bool is_one_product;
  Position box{};
  std::span<std::byte> for_cublas;
  void* patches = nullptr;
  void* outputs = nullptr;
  void* weights = nullptr;
  void* weights_of_box = nullptr;
};

class PatchProducts {
 public:
  PatchProducts(const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
                const ConvolutionOperands& operands)
      : call_(call),
        pass_(pass),
        shape_(shape),
        operands_(operands),
        dtype_(operands.x->dtype()),
        workspace_(call.workspace()),
        buffers_(workspace_, pass, shape, dtype_, call.context().is_gpu()) {}

  void run() const {
    if (buffers_.is_one_product) return multiply_images();
    const ArrayView& weight = *operands_.weight;
    const ArrayView wide(buffers_.is_plain ? address(weight) : buffers_.weights, widened(dtype_), weight.shape());
    if (!buffers_.is_plain && pass_ != ConvolutionPass::weight) copy_converted(call_, wide, weight);
    const Matrices weights = by_groups(address(wide), shape_.filters, weight.size() / shape_.filters);
    const Position whole{shape_.batch, shape_.output[0], shape_.output[1], shape_.output[2]};
    if (pass_ == ConvolutionPass::data && !has_whole_images())
      fold(all_of(*operands_.x), nullptr, {.bias = bias()});
    for (Position at{}; at[0] < whole[0];) {
      Position count{};
      for (int axis = 0; axis < kPatchAxes; ++axis)
        count[axis] = std::min(buffers_.box[axis], whole[axis] - at[axis]);
      run_box(at, count, weights);
      int axis = kPatchAxes - 1;
      for (; (at[axis] += count[axis]) == whole[axis] && axis > 0; --axis) at[axis] = 0;
    }
    if (!buffers_.is_plain && pass_ == ConvolutionPass::weight) copy_converted(call_, weight, wide);
  }

 private:
  void run_box(const Position& at, const Position& count, const Matrices& weights) const {
    const Unfolding x = patches_of_x(at, count);
    const Unfolding y = part_of(*operands_.y, at, count);
    const Matrices patches = by_groups(buffers_.patches, shape_.channels * x.taps(), x.columns());
    const Matrices outputs = by_groups(buffers_.outputs, shape_.filters, x.columns());
    if (pass_ == ConvolutionPass::forward) {
      multiply(outputs, weights, read(x, patches, is_pointwise(shape_)));
      fold(y, outputs.data, {.bias = bias()});
    } else if (pass_ == ConvolutionPass::data) {
      multiply(patches, weights.transposed(), read(y, outputs, true));
      fold(x, patches.data, has_whole_images() ? FoldStart{.bias = bias()} : FoldStart{.keeps_images = true});
    } else {
      Matrices sums = weights;
      if (at != Position{}) sums.data = buffers_.weights_of_box;
      multiply(sums, read(y, outputs, true), read(x, patches, is_pointwise(shape_)).transposed());
      if (sums.data == weights.data) return;
      const ArrayView totals(weights.data, widened(dtype_), {1, shape_.filters, weights.columns});
      fold(all_of(totals), sums.data, {.keeps_images = true});
    }
  }

  /// Without unfolding: the weights times each image.
  void multiply_images() const {
    const bool is_forward = pass_ == ConvolutionPass::forward;
    const std::int64_t pixels = volume(shape_.output);
    const Matrices weights = by_groups(address(*operands_.weight), shape_.filters, shape_.channels / shape_.groups);
    const Matrices x = by_groups(address(*operands_.x), shape_.channels, pixels);
    const Matrices y = by_groups(address(*operands_.y), shape_.filters, pixels);
    // One call takes either all images of a group, or all groups of an image.
    const bool batches_images = shape_.batch > shape_.groups;
    for (std::int64_t i = 0; i < std::min(shape_.batch, shape_.groups); ++i) {
      const auto part = [&](Matrices m, std::int64_t image_stride) {
        m.data = static_cast<std::byte*>(m.data) +
                 i * (batches_images ? m.batch_stride : image_stride) * itemsize(dtype_);
        if (batches_images) m.batch_stride = image_stride;
        return m;
      };
      const Matrices x_part = part(x, shape_.channels * pixels);
      const Matrices y_part = part(y, shape_.filters * pixels);
      multiply(is_forward ? y_part : x_part, part(is_forward ? weights : weights.transposed(), 0),
               is_forward ? x_part : y_part, std::max(shape_.batch, shape_.groups));
    }
    if (bias() != nullptr) fold(all_of(is_forward ? *operands_.y : *operands_.x), nullptr, {true, bias()});
  }

  const void* bias() const { return operands_.bias == nullptr ? nullptr : address(*operands_.bias); }

  bool has_whole_images() const { return std::equal(shape_.output.begin(), shape_.output.end(), &buffers_.box[1]); }

  /// A dense matrix, cut into one for each group.
  Matrices by_groups(void* data, std::int64_t rows, std::int64_t columns) const {
    return {data, rows / shape_.groups, columns, columns, 1, rows / shape_.groups * columns};
  }

  /// With a kernel of one element.
  static Unfolding all_of(const ArrayView& images) {
    Unfolding box{images.dtype(), address(images), images.shape()[1], images.strides()[1], {}};
    for (int axis = 0; axis < kPatchAxes; ++axis) {
      const int own = axis == 0 ? 0 : axis + images.ndim() - kPatchAxes;
      const bool is_missing = axis > 0 && own < 2;
      const std::int64_t extent = is_missing ? 1 : images.shape()[own];
      box.axes[axis] = {extent, is_missing ? 0 : images.strides()[own], extent, 0};
    }
    return box;
  }

  /// Leaves out the images' other positions on an axis.
  static void narrow(Unfolding& box, int axis, std::int64_t begin, std::int64_t end) {
    box.images = static_cast<std::byte*>(box.images) + begin * box.axes[axis].image_stride * itemsize(box.dtype);
    box.axes[axis].extent = end - begin;
  }

  static Unfolding part_of(const ArrayView& images, const Position& at, const Position& count) {
    Unfolding box = all_of(images);
    for (int axis = 0; axis < kPatchAxes; ++axis) {
      narrow(box, axis, at[axis], at[axis] + count[axis]);
      box.axes[axis].positions = count[axis];
    }
    return box;
  }

  /// Where an image is cut, it keeps only the pixels near the box.
  Unfolding patches_of_x(const Position& at, const Position& count) const {
    Unfolding box = all_of(*operands_.x);
    narrow(box, 0, at[0], at[0] + count[0]);
    box.axes[0].positions = count[0];
    for (int i = 0; i < 3; ++i) {
      Unfolding::Axis& axis = box.axes[i + 1];
      axis = {axis.extent,      axis.image_stride, count[i + 1],    at[i + 1] * shape_.stride[i] - shape_.pad[i],
              shape_.kernel[i], shape_.stride[i],  shape_.dilate[i]};
      if (has_whole_images()) continue;
      const std::int64_t end =
          axis.origin + (axis.positions - 1) * axis.stride + (axis.kernel - 1) * axis.dilate + 1;
      const std::int64_t begin = std::clamp<std::int64_t>(axis.origin, 0, axis.extent - 1);
      narrow(box, i + 1, begin, std::clamp(end, begin + 1, axis.extent));
      axis.origin -= begin;
    }
    return box;
  }

  /// The box's matrices: in `buffer`, unless they lie in one image as they are.
  Matrices read(const Unfolding& box, const Matrices& buffer, bool has_plain_pixels) const {
    if (has_plain_pixels && buffers_.is_plain && box.axes[0].positions == 1)
      return {box.images, buffer.rows, buffer.columns, box.channel_stride, 1, buffer.rows * box.channel_stride};
#if NDRT_WITH_CUDA
    if (call_.context().is_gpu()) {
      unfold_on_gpu(call_.stream(), box, buffer.data);
      return buffer;
    }
#endif
    unfold_on_cpu(box, buffer.data);
    return buffer;
  }

  void fold(const Unfolding& box, const void* matrix, FoldStart start) const {
#if NDRT_WITH_CUDA
    if (call_.context().is_gpu()) return fold_on_gpu(call_.stream(), box, matrix, start);
#endif
    fold_on_cpu(box, matrix, start);
  }

  void multiply(const Matrices& c, const Matrices& a, const Matrices& b, std::int64_t batch = 0) const {
    const Gemm gemm{widened(dtype_), batch > 0 ? batch : shape_.groups, c, a, b};
#if NDRT_WITH_CUDA
    if (call_.context().is_gpu()) return gemm_on_gpu(call_, gemm, buffers_.for_cublas);
#endif
    gemm_on_cpu(gemm);
  }

  const KernelCall& call_;
  ConvolutionPass pass_;
  const ConvolutionShape& shape_;
  const ConvolutionOperands& operands_;
  DType dtype_;
  Workspace workspace_;
  Buffers buffers_;
};

}  // namespace

const ConvolutionBackend& patches_backend() {
  static constexpr ConvolutionBackend kBackend{
      .workspace =
          [](ConvolutionPass pass, const ConvolutionShape& shape, DType dtype, Context context) {
            return std::optional(Workspace::bytes_for<Buffers>(pass, shape, dtype, context.is_gpu()));
          },
      .run =
          [](const KernelCall& call, ConvolutionPass pass, const ConvolutionShape& shape,
             const ConvolutionOperands& operands) {
            PatchProducts(call, pass, shape, operands).run();
            return true;
          },
      .takes_channels_last = true,
  };
  return kBackend;
}

}  // namespace ndrt::detail
