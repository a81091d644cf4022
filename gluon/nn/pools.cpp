// The records of the pools.

#include <ndrt/ops/pooling.h>

#include "gluon/nn/images.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

using nn::PoolKind;

struct Pool : nn::PoolOptions {
  int spatial_axes = 1;
  PoolKind kind = PoolKind::max;
  Shape pool_size = {2};
  std::optional<Shape> steps;  ///< `strides`, which Python may give as None.

  static Pool defaults(int spatial_axes, PoolKind kind) {
    const ImageAxes axes(spatial_axes, {});
    return {{.layout = axes.layout}, spatial_axes, kind, axes.per_axis("", {2}, 1)};
  }

  PoolingOptions for_op(const ImageAxes& axes) const {
    const bool is_global = kind == PoolKind::global_max || kind == PoolKind::global_avg;
    const Shape kernel = axes.per_axis("pool_size", is_global ? Shape{1} : pool_size, 1);
    const Shape given = steps.value_or(strides);
    return {.kernel = kernel,
            .pool_type = kind == PoolKind::max || kind == PoolKind::global_max ? PoolType::max : PoolType::avg,
            .global_pool = is_global,
            .pooling_convention = ceil_mode || is_global ? PoolingConvention::full : PoolingConvention::valid,
            .stride = given.empty() ? kernel : axes.per_axis("strides", given, 1),
            .pad = axes.per_axis("padding", padding, 0),
            .count_include_pad = kind == PoolKind::avg ? std::optional(count_include_pad) : std::nullopt,
            .layout = axes.layout};
  }

  void declare(Declaration& layer) const {
    for_op(ImageAxes(spatial_axes, layout));
    layer.alias = "pool";
  }
  NDArray forward(const LayerCall& call) const {
    const ImageAxes axes(spatial_axes, layout);
    axes.check_input(call);
    return pooling(call.input(0), for_op(axes));
  }
  std::string describe(const Layer&) const {
    const ImageAxes axes(spatial_axes, layout);
    const PoolingOptions op = for_op(axes);
    return fmt::format("size={}, stride={}, padding={}, ceil_mode={}, global_pool={}, pool_type={}, layout={}",
                       op.kernel, op.stride, op.pad,
                       to_string(Attr(op.pooling_convention == PoolingConvention::full)),
                       to_string(Attr(op.global_pool)), op.pool_type == PoolType::max ? "max" : "avg", axes.layout);
  }
};

constexpr Field kLayout = field<&Pool::layout, Pool>("layout", "The channels may be last, as in NHWC.");
constexpr Field kWindowFields[] = {
    field<&Pool::pool_size>("pool_size", "The window's extent on each spatial axis, or one number for all."),
    field<&Pool::steps>("strides", "The distance between windows. By default `pool_size`."),
    field<&Pool::padding, Pool>("padding", "How far windows may reach past both ends of each axis."), kLayout,
    field<&Pool::ceil_mode, Pool>("ceil_mode", "Adds a window for what is left over at the end of an axis.")};
constexpr Field kCountsPadding =
    field<&Pool::count_include_pad, Pool>("count_include_pad", "Whether the padding counts in the divisor.");

/// By PoolKind, and then by the number of axes.
constexpr LayerForm kForms[4][3] = {{{"MaxPool1D", create_form<Pool, 1, PoolKind::max>},
                                     {"MaxPool2D", create_form<Pool, 2, PoolKind::max>},
                                     {"MaxPool3D", create_form<Pool, 3, PoolKind::max>}},
                                    {{"AvgPool1D", create_form<Pool, 1, PoolKind::avg>},
                                     {"AvgPool2D", create_form<Pool, 2, PoolKind::avg>},
                                     {"AvgPool3D", create_form<Pool, 3, PoolKind::avg>}},
                                    {{"GlobalMaxPool1D", create_form<Pool, 1, PoolKind::global_max>},
                                     {"GlobalMaxPool2D", create_form<Pool, 2, PoolKind::global_max>},
                                     {"GlobalMaxPool3D", create_form<Pool, 3, PoolKind::global_max>}},
                                    {{"GlobalAvgPool1D", create_form<Pool, 1, PoolKind::global_avg>},
                                     {"GlobalAvgPool2D", create_form<Pool, 2, PoolKind::global_avg>},
                                     {"GlobalAvgPool3D", create_form<Pool, 3, PoolKind::global_avg>}}};
constexpr const char* kDocs[] = {"The highest element of each window.", "The mean of each window.",
                                 "The highest element of each channel. The spatial axes stay, with extent 1.",
                                 "The mean of each channel. The spatial axes stay, with extent 1."};

LayerDef make_record(int spatial_axes, PoolKind kind) {
  const auto row = static_cast<std::size_t>(kind);
  LayerDef record = layer_record<Pool>("", kDocs[row], kLayout);
  if (kind == PoolKind::max || kind == PoolKind::avg) {
    auto& fields = record.options.fields = kWindowFields;
    // In MXNet, some have `ceil_mode` before `layout`.
    if (spatial_axes >= (kind == PoolKind::max ? 3 : 2)) std::swap(fields[3], fields[4]);
    if (kind == PoolKind::avg) fields.push_back(kCountsPadding);
  }
  return in_form(record, kForms[row][spatial_axes - 1]);
}

/// In the order of kForms.
const std::array<LayerDef, 12>& pool_records() {
  static const auto records = [] {
    std::array<LayerDef, 12> all{};
    for (int i = 0; i < std::ssize(all); ++i) all[i] = make_record(i % 3 + 1, static_cast<PoolKind>(i / 3));
    return all;
  }();
  return records;
}

}  // namespace

LayerList pooling_layers() {
  LayerList all;
  for (const LayerDef& record : pool_records()) all.push_back(&record);
  return all;
}

}  // namespace ndrt::detail

namespace ndrt::gluon::nn {

PoolBlock::PoolBlock(int spatial_axes, PoolKind kind, const Shape& pool_size, const PoolOptions& options,
                     const BlockOptions& block)
    : LayerBlock(detail::Layer::of(detail::pool_records()[static_cast<std::size_t>(kind) * 3 + spatial_axes - 1],
                                   detail::Pool{options, spatial_axes, kind, pool_size}),
                 block) {}

}  // namespace ndrt::gluon::nn
