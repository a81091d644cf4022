#include "ops/convolution/cpu/onednn_pass.h"

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>

#include "ops/convolution/cpu/scratch.h"

namespace ndrt::detail {

OneDnnPass::OneDnnPass(const OneDnn& library, ConvolutionPass pass, const ConvolutionShape& shape, bool has_bias)
    : library_(library) {
  const auto with_axes = [&](Shape extents, const ConvolutionShape::Spatial& spatial) {
    for (const std::int64_t extent : std::span(spatial).last(shape.spatial_axes)) extents.push_back(extent);
    return extents;
  };
  const Shape x = with_axes({shape.batch, shape.channels}, shape.input);
  const Shape y = with_axes({shape.batch, shape.filters}, shape.output);
  const Shape weight = with_axes(
      shape.groups == 1 ? Shape{shape.filters, shape.channels}
                        : Shape{shape.groups, shape.filters / shape.groups, shape.channels / shape.groups},
      shape.kernel);
  const auto add = [&](int role, const Shape& extents, ConvolutionPass written_by, bool is_gradient) {
    const std::size_t innermost = extents.size() - 1 - (shape.channels_last ? shape.spatial_axes : 0);
    operands_.push_back({is_gradient ? role + OneDnn::kGradient : role, pass == written_by,
                         library.dense_layout(extents, innermost)});
  };
  add(OneDnn::kSource, x, ConvolutionPass::data, pass == ConvolutionPass::data);
  add(OneDnn::kWeights, weight, ConvolutionPass::weight, pass == ConvolutionPass::weight);
  add(OneDnn::kDestination, y, ConvolutionPass::forward, pass != ConvolutionPass::forward);
  if (has_bias) operands_.push_back({OneDnn::kBias, false, library.dense_layout({shape.filters}, 0)});

  // oneDNN has kernels for images whose channels are last. Others it must reorder anyway.
  // Below AVX-512, its blocked layouts gain more on wide layers than the reorders cost.
  const bool is_wide = shape.groups == 1 && std::min(shape.channels, shape.filters) >= 32 && shape.kernel[2] > 1;
  const bool stays = shape.channels_last && (!is_wide || cpu_target() == CpuTarget::avx512);
  const OneDnn::Handle x_layout = stays ? operands_[0].dense : library.any_layout(x);
  const OneDnn::Handle y_layout = stays ? operands_[2].dense : library.any_layout(y);
  const OneDnn::Handle descriptor =
      library.describe_convolution(pass, shape, x_layout.get(), library.any_layout(weight).get(),
                                   has_bias ? operands_.back().dense.get() : nullptr, y_layout.get());
  if (descriptor == nullptr || library.is_reference(descriptor) || !make(convolution_, descriptor)) return;
  for (Operand& operand : operands_) {
    operand.chosen = library.layout_of(descriptor, operand.role);
    const void* const dense = operand.dense.get();
    if (library.are_equal(operand.chosen, dense)) continue;
    if (!make(operand.reorder, operand.is_result ? library.describe_reorder(operand.chosen, dense)
                                                 : library.describe_reorder(dense, operand.chosen))) {
      return;
    }
    operand.offset = copies_bytes_;
    copies_bytes_ += round_up(library.bytes_of(operand.chosen), Scratch::kLineBytes);
  }
  is_usable_ = true;
}

bool OneDnnPass::make(Primitive& primitive, OneDnn::Handle descriptor) {
  primitive.code = library_.make_primitive(descriptor);
  if (primitive.code == nullptr) return false;
  primitive.scratchpad = library_.layout_of(descriptor, OneDnn::kScratchpad);
  scratchpad_bytes_ = std::max(scratchpad_bytes_, library_.bytes_of(primitive.scratchpad));
  primitive.descriptor = std::move(descriptor);
  return true;
}

void OneDnnPass::run(const std::array<void*, 4>& arrays) const {
  const Scratch scratch(copies_bytes_ + scratchpad_bytes_);
  const auto execute = [&](const Primitive& primitive, std::vector<OneDnn::Argument> arguments) {
    if (library_.bytes_of(primitive.scratchpad) > 0)
      arguments.push_back({OneDnn::kScratchpad, primitive.scratchpad, scratch.at<void>(copies_bytes_)});
    library_.execute(primitive.code, arguments);
  };
  std::vector<OneDnn::Argument> arguments;
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    const Operand& operand = operands_[i];
    arguments.push_back({operand.role, operand.chosen,
                         operand.reorder.code == nullptr ? arrays[i] : scratch.at<void>(operand.offset)});
  }
  const auto reorder = [&](bool results) {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const Operand& operand = operands_[i];
      if (operand.reorder.code == nullptr || operand.is_result != results) continue;
      execute(operand.reorder,
              {{results ? OneDnn::kDestination : OneDnn::kSource, operand.dense.get(), arrays[i]},
               {results ? OneDnn::kSource : OneDnn::kDestination, operand.chosen, arguments[i].data}});
    }
  };
  reorder(false);
  execute(convolution_, arguments);
  reorder(true);
}

}  // namespace ndrt::detail
