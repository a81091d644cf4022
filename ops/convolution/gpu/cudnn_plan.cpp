#include "ops/convolution/gpu/cudnn_plan.h"

#include <algorithm>

#include "ops/convolution/gpu/channels_last.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail::cudnn {
namespace {

constexpr std::int64_t kIds[] = {'x', 'w', 'y'};
/// Engines count on cudaMalloc's, and an embedder's pool promises only 16 bytes.
constexpr std::int64_t kWorkspaceAlignment = 256;

DataType data_type(DType dtype) {
  switch (dtype) {
    case DType::float16: return DataType::float16;
    case DType::bfloat16: return DataType::bfloat16;
    case DType::float64: return DataType::float64;
    default: return DataType::float32;
  }
}

/// cuDNN takes two spatial axes or three.
std::span<const std::int64_t> spatial(const ConvolutionShape& shape, const ConvolutionShape::Spatial& entries) {
  return std::span(entries).last(std::max(shape.spatial_axes, 2));
}

/// Those of x, the weight and y.
std::array<Shape, 3> shapes_of(const ConvolutionShape& shape) {
  const auto with = [&](Shape extents, const ConvolutionShape::Spatial& more) {
    for (const std::int64_t extent : spatial(shape, more)) extents.push_back(extent);
    return extents;
  };
  return {with({shape.batch, shape.channels}, shape.input),
          with({shape.filters, shape.channels / shape.groups}, shape.kernel),
          with({shape.batch, shape.filters}, shape.output)};
}

Descriptor describe_convolution(const Problem& problem) {
  const ConvolutionShape& shape = problem.shape;
  return Descriptor(Kind::convolution)
      .set(Name::convolution_compute_type, Type::data_type,
           problem.dtype == DType::float64 ? DataType::float64 : DataType::float32)
      .set(Name::convolution_mode, Type::convolution_mode, ConvolutionMode::cross_correlation)
      .set(Name::convolution_spatial_axes, std::ssize(spatial(shape, shape.pad)))
      .set(Name::convolution_dilations, spatial(shape, shape.dilate))
      .set(Name::convolution_strides, spatial(shape, shape.stride))
      .set(Name::convolution_pre_paddings, spatial(shape, shape.pad))
      .set(Name::convolution_post_paddings, spatial(shape, shape.pad))
      .finalize();
}

Descriptor describe_operation(const Problem& problem) {
  struct Names {
    Kind kind;
    Name alpha, beta, convolution;
    Name tensors[3];
  };
  using enum Name;
  constexpr Names kNames[] = {
      {Kind::forward_operation,
       forward_alpha,
       forward_beta,
       forward_convolution,
       {forward_x, forward_w, forward_y}},
      {Kind::data_operation, data_alpha, data_beta, data_convolution, {data_dx, data_w, data_dy}},
      {Kind::weight_operation, weight_alpha, weight_beta, weight_convolution, {weight_x, weight_dw, weight_dy}},
  };
  const Names& names = kNames[static_cast<int>(problem.pass)];
  Descriptor operation(names.kind);
  const std::array<Shape, 3> shapes = shapes_of(problem.shape);
  for (int i = 0; i < 3; ++i) {
    const Shape strides = problem.shape.channels_last ? channels_last_strides(shapes[i]) : dense_strides(shapes[i]);
    operation.set(names.tensors[i], Descriptor(Kind::tensor)
                                        .set(tensor_data_type, Type::data_type, data_type(problem.dtype))
                                        .set(tensor_extents, {shapes[i].begin(), shapes[i].size()})
                                        .set(tensor_strides, {strides.begin(), strides.size()})
                                        .set(tensor_id, kIds[i])
                                        .set(tensor_alignment, problem.alignment)
                                        .finalize());
  }
  operation.set(names.convolution, describe_convolution(problem));
  if (problem.dtype == DType::float64) {
    operation.set(names.alpha, Type::float64, 1.0).set(names.beta, Type::float64, 0.0);
  } else {
    operation.set(names.alpha, Type::float32, 1.0F).set(names.beta, Type::float32, 0.0F);
  }
  return operation.finalize();
}

template <class Note, class IsBad>
bool has_bad_note(const Descriptor& engine, Name name, Type type, const IsBad& is_bad) {
  std::array<Note, 32> notes{};
  const std::int64_t count = engine.read(name, type, notes.data(), notes.size());
  return count < 0 || std::any_of(notes.begin(), notes.begin() + std::min(count, std::ssize(notes)), is_bad);
}

bool is_allowed(const Descriptor& config, DType dtype) {
  const auto loses_precision = [&](NumericalNote note) {
    switch (note) {
      case NumericalNote::nondeterministic:
      case NumericalNote::down_convert_inputs:
      case NumericalNote::reduced_precision_reduction: return true;
      case NumericalNote::tensor_core: return dtype == DType::float32;  // TF32
      case NumericalNote::fft:
      case NumericalNote::winograd: return itemsize(dtype) == 2;  // They may keep transforms in the half type.
      default: return false;
    }
  };
  // Compiling takes a second, and the kernel would be unloaded with its plan, under any CUDA graph that has it.
  const auto compiles = [](BehaviorNote note) { return note == BehaviorNote::runtime_compilation; };
  const std::vector<Descriptor> engine = config.read(Name::config_engine, Kind::engine, 1);
  return !engine.empty() &&
         !has_bad_note<NumericalNote>(engine[0], Name::engine_numerical_notes, Type::numerical_note,
                                      loses_precision) &&
         !has_bad_note<BehaviorNote>(engine[0], Name::engine_behavior_notes, Type::behavior_note, compiles);
}

}  // namespace

std::int64_t workspace_limit(const ConvolutionShape& shape, DType dtype) {
  // Engines transpose, pad or transform their arrays, and keep partial sums.
  constexpr double kCopies = 8;
  constexpr double kMore = 128 << 20;
  double elements = 0;
  for (const Shape& each : shapes_of(shape)) elements += static_cast<double>(checked_size(each));
  return static_cast<std::int64_t>(std::min(kCopies * elements * itemsize(dtype) + kMore, 0x1p56));
}

std::optional<Plan> Plan::make(Handle handle, const Problem& problem) {
  const Descriptor graph = Descriptor(Kind::operation_graph)
                               .set(Name::graph_operations, describe_operation(problem))
                               .set(Name::graph_handle, Type::handle, handle)
                               .finalize();
  // The quick heuristics rank badly what is left of the float32 gradients' engines without the atomic ones.
  const bool is_thinned = problem.dtype == DType::float32 && problem.pass != ConvolutionPass::forward;
  const HeuristicsMode first = is_thinned ? HeuristicsMode::thorough : HeuristicsMode::instant;
  for (const HeuristicsMode mode : {first, HeuristicsMode::fallback}) {
    const Descriptor heuristics = Descriptor(Kind::heuristics)
                                      .set(Name::heuristics_graph, graph)
                                      .set(Name::heuristics_mode, Type::heuristics_mode, mode)
                                      .finalize();
    const std::int64_t count = heuristics.read(Name::heuristics_results, Type::descriptor, nullptr, 0);
    if (count <= 0) continue;
    for (const Descriptor& config : heuristics.read(Name::heuristics_results, Kind::engine_config, count)) {
      if (!is_allowed(config, problem.dtype)) continue;
      Descriptor plan(Kind::execution_plan);
      plan.set(Name::plan_handle, Type::handle, handle).set(Name::plan_config, config).finalize();
      std::int64_t bytes = 0;
      if (plan.read(Name::plan_workspace_bytes, Type::int64, &bytes, 1) < 0) continue;
      if (bytes > 0) bytes += kWorkspaceAlignment;
      if (bytes <= workspace_limit(problem.shape, problem.dtype)) return Plan(std::move(plan), bytes);
    }
  }
  return std::nullopt;
}

int Plan::run(Handle handle, const ConvolutionOperands& operands, std::byte* workspace) const {
  void* const addresses[] = {address(*operands.x), address(*operands.weight), address(*operands.y)};
  Descriptor pack(Kind::variant_pack);
  pack.set(Name::pack_ids, kIds)
      .set(Name::pack_addresses, Type::address, static_cast<const void*>(addresses), std::size(addresses))
      .set(Name::pack_workspace, Type::address,
           workspace + -reinterpret_cast<std::uintptr_t>(workspace) % kWorkspaceAlignment)
      .finalize();
  return pack.is_valid() ? Library::get()->execute(handle, plan_.get(), pack.get()) : pack.status();
}

}  // namespace ndrt::detail::cudnn
