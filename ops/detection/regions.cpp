#include "ops/detection/regions.h"

#include <ndrt/runtime/detail/cpu.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/copy.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

constexpr std::int64_t kLargestSampleRatio = 1024;
constexpr int kLanes = 128;

template <template <class> class Axis>
void infer_regions(Inference& call) {
  const RoiAlignOptions options = region_options<Axis>(call);
  const ArrayView& data = call.input(0);
  const ArrayView& rois = call.input(1);
  const Shape& bins = options.pooled_size;
  require_floating(data.dtype());
  if (data.ndim() != 4)
    fail(ErrorKind::value, "expected data of shape (batch, channels, height, width), got {}", data.shape());
  if (rois.ndim() != 2 || rois.shape()[1] != 5)
    fail(ErrorKind::value, "expected rois of shape (regions, 5), got {}", rois.shape());
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1)
    fail(ErrorKind::value, "expected a pooled_size of two positive extents, got {}", bins);
  if (options.sample_ratio > kLargestSampleRatio)
    fail(ErrorKind::value, "expected a sample_ratio of at most {}, got {}", kLargestSampleRatio,
         options.sample_ratio);
  const std::int64_t shared_by = options.position_sensitive ? checked_size(bins) : 1;
  if (data.shape()[1] % shared_by != 0)
    fail(ErrorKind::value, "{} channels cannot be shared out among bins of shape {}", data.shape()[1], bins);

  const DType real = widened(data.dtype());
  const DType stored = call.context().is_gpu() ? data.dtype() : real;
  if (data.dtype() != stored) call.convert(0, stored);
  if (rois.dtype() != real) call.convert(1, real);
  const Shape shape = {rois.shape()[0], data.shape()[1] / shared_by, bins[0], bins[1]};
  call.output(shape, data.dtype(), stored);
  // The CPU's vectors run along the channels. A copy that puts those last pays if much of the data is read.
  const bool channels_are_apart = data.strides()[1] != 1 || data.dtype() != stored;
  if (!call.context().is_gpu() && channels_are_apart && shared_by == 1 && shape[1] >= 8 &&
      checked_size(shape) >= data.size() / 8) {
    call.workspace(data.size() * itemsize(stored));
  }
}

template <template <class> class Axis>
void pool_regions_on_cpu(const KernelCall& call) {
  const Shape& shape = call.output().shape();
  if (call.output().size() == 0) return;
  ArrayView data = call.input(0);
  if (!call.workspace().empty()) {
    const std::int64_t row = data.shape()[3] * data.shape()[1];
    data =
        ArrayView(call.workspace().data(), data.dtype(), data.shape(), {data.shape()[2] * row, 1, row, shape[1]});
    copy_elements(cpu(), nullptr, data, call.input(0));
  }
  visit_real(data.dtype(), [&]<class Real>(Real) {
    const Regions<Real, Axis> regions(call, data, region_options<Axis>(call));
    const std::int64_t groups = ceil_div(shape[1], kLanes);
    const std::int64_t work = 4 * smaller<std::int64_t>(shape[1], kLanes) * shape[2] * shape[3];
    // A group's channels stay in the cache from one region to the next.
    parallel_for(groups * shape[0], grain_for(work), [&](std::int64_t begin, std::int64_t end) {
      vectorized([&regions, begin, end] {
        const auto& [count, channels, rows, columns] = regions.out_extents;
        for (std::int64_t task = begin; task < end; ++task) {
          const std::int64_t first = task / count * kLanes;
          const auto lanes = static_cast<int>(smaller<std::int64_t>(channels - first, kLanes));
          for (std::int64_t row = 0; row < rows; ++row) {
            for (std::int64_t column = 0; column < columns; ++column)
              regions.template pool<kLanes>(task % count, row, column, first, 1, lanes);
          }
        }
      });
    });
  });
}

template <template <class> class Axis>
constexpr OpDef region_op(OpDef op) {
  op.inputs = {{.name = "data"}, {.name = "rois", .dense = true}};
  op.infer = infer_regions<Axis>;
  op.cpu = pool_regions_on_cpu<Axis>;
  op.gpu = NDRT_IF_CUDA(pool_regions_on_gpu<Axis>);
  return op;
}

template <class Options>
constexpr Field kPooledSize =
    required(field<&Options::pooled_size>("pooled_size", "The rows and columns of bins."));
template <class Options>
constexpr Field kSpatialScale = required(
    field<&Options::spatial_scale>("spatial_scale", "From the regions' coordinates to the feature map's."));

constexpr OpDef kRoiPooling = region_op<WholePixels>({
    .name = "roi_pooling",
    .aliases = {"ROIPooling"},
    .doc = "The maximum of each bin of each region. A row of `rois` is an image's number, left, top, right and "
           "bottom. An image that does not exist gives zeros.",
    .options =
        describe_options<RoiPoolingOptions>(kPooledSize<RoiPoolingOptions>, kSpatialScale<RoiPoolingOptions>),
});

constexpr OpDef kRoiAlign = region_op<Samples>({
    .name = "roi_align",
    .aliases = {"ROIAlign", "_contrib_ROIAlign"},
    .doc = "The mean of bilinear samples in each bin of each region. A row of `rois` is an image's number, left, "
           "top, right and bottom. A negative image number gives zeros.",
    .options = describe_options<RoiAlignOptions>(
        kPooledSize<RoiAlignOptions>, kSpatialScale<RoiAlignOptions>,
        field<&RoiAlignOptions::sample_ratio>(
            "sample_ratio", "Samples along each side of a bin; about one a pixel if not positive."),
        field<&RoiAlignOptions::position_sensitive>("position_sensitive", "Each bin reads channels of its own."),
        field<&RoiAlignOptions::aligned>("aligned", "Pixels have their centres at half coordinates.")),
});

}  // namespace

OpList region_ops() { return {&kRoiPooling, &kRoiAlign}; }

}  // namespace detail

NDArray roi_pooling(const NDArray& data, const NDArray& rois, const RoiPoolingOptions& options) {
  return call_op(detail::kRoiPooling, {data, rois}, options);
}

NDArray roi_align(const NDArray& data, const NDArray& rois, const RoiAlignOptions& options) {
  return call_op(detail::kRoiAlign, {data, rois}, options);
}

}  // namespace ndrt
