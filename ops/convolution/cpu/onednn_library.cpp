#include "ops/convolution/cpu/onednn_library.h"

#include <string_view>
#include <vector>

#include "runtime/internal/fail.h"
#include "runtime/internal/shared_library.h"

namespace ndrt::detail {
namespace {

// oneDNN's constants, which are the same in both releases.
constexpr int kCpu = 1;
constexpr unsigned kOpenMp = 2;
constexpr int kOutOfMemory = 1;
constexpr int kFloat32 = 3;
constexpr int kAnyFormat = 1;
constexpr int kForwardTraining = 64;
constexpr int kDirect = 1;
constexpr int kUsersScratchpad = 1;
constexpr int kQueryName = 8;
constexpr int kQueryArgument = 255;
constexpr unsigned kInOrder = 1;

/// oneDNN reads all of a list of extents, however few count.
using Extents = std::array<std::int64_t, 12>;

struct Version {
  int major, minor, patch;
  const char* hash;
  unsigned cpu_runtime;
};

/// Room for a struct of release 2, where a layout has 696 bytes and a convolution 5,976.
template <int Bytes>
struct alignas(16) Opaque {
  std::byte bytes[Bytes];
};

template <class... Parameters, class... Arguments>
OneDnn::Handle create(int (*make)(void**, Parameters...), int (*destroy)(void*), Arguments... arguments) {
  void* made = nullptr;
  return make(&made, arguments...) == 0 ? OneDnn::Handle(made, destroy) : nullptr;
}

template <int Bytes, class... Parameters, class... Arguments>
OneDnn::Handle initialize(int (*fill)(void*, Parameters...), Arguments... arguments) {
  const auto made = std::make_shared<Opaque<Bytes>>();
  return fill(made.get(), arguments...) == 0 ? made : nullptr;
}

Extents extents_of(std::span<const std::int64_t> given, std::int64_t added = 0) {
  Extents extents{};
  for (std::size_t i = 0; i < given.size(); ++i) extents[i] = given[i] + added;
  return extents;
}

void check(int status) {
  if (status == kOutOfMemory) throw std::bad_alloc();
  if (status != 0) fail(ErrorKind::state, "oneDNN failed with status {}; NDRT_BLAS=0 does without it", status);
}

}  // namespace

OneDnn::OneDnn() {
  const SharedLibrary library{"libdnnl.so.3", "libdnnl.so.2"};
  const Version* (*version)() = nullptr;
  if (!library.find(version, "dnnl_version") || version()->cpu_runtime != kOpenMp) return;
  is_release_2_ = version()->major == 2;
  bool has_all = true;
  const auto find = [&](auto& function, const char* name) { has_all &= library.find(function, name); };
  if (is_release_2_) {
    find(init_strided_, "dnnl_memory_desc_init_by_strides");
    find(init_tagged_, "dnnl_memory_desc_init_by_tag");
    find(init_forward_, "dnnl_dilated_convolution_forward_desc_init");
    find(init_data_, "dnnl_dilated_convolution_backward_data_desc_init");
    find(init_weight_, "dnnl_dilated_convolution_backward_weights_desc_init");
    find(create_descriptor_, "dnnl_primitive_desc_create");
  } else {
    find(create_strided_, "dnnl_memory_desc_create_with_strides");
    find(create_tagged_, "dnnl_memory_desc_create_with_tag");
    find(destroy_layout_, "dnnl_memory_desc_destroy");
    find(create_forward_, "dnnl_convolution_forward_primitive_desc_create");
    find(create_data_, "dnnl_convolution_backward_data_primitive_desc_create");
    find(create_weight_, "dnnl_convolution_backward_weights_primitive_desc_create");
  }
  find(equal_, "dnnl_memory_desc_equal");
  find(size_, "dnnl_memory_desc_get_size");
  find(create_reorder_, "dnnl_reorder_primitive_desc_create");
  find(query_, "dnnl_primitive_desc_query");
  find(query_layout_, "dnnl_primitive_desc_query_md");
  find(destroy_descriptor_, "dnnl_primitive_desc_destroy");
  find(create_primitive_, "dnnl_primitive_create");
  find(destroy_primitive_, "dnnl_primitive_destroy");
  find(create_memory_, "dnnl_memory_create");
  find(destroy_memory_, "dnnl_memory_destroy");
  find(create_stream_, "dnnl_stream_create");
  find(destroy_stream_, "dnnl_stream_destroy");
  find(execute_, "dnnl_primitive_execute");

  Function<void**, int, std::size_t> create_engine = nullptr;
  Function<void**> create_attributes = nullptr;
  Function<void*, int> set_scratchpad = nullptr;
  find(create_engine, "dnnl_engine_create");
  find(create_attributes, "dnnl_primitive_attr_create");
  find(set_scratchpad, "dnnl_primitive_attr_set_scratchpad_mode");
  // With a scratchpad of the caller's, threads may share a primitive.
  void* attributes = nullptr;
  if (has_all && create_engine(&engine_, kCpu, 0) == 0 && create_attributes(&attributes) == 0 &&
      set_scratchpad(attributes, kUsersScratchpad) == 0) {
    attributes_ = attributes;
  }
}

OneDnn::Handle OneDnn::dense_layout(const Shape& shape, std::size_t innermost) const {
  const Extents extents = extents_of({shape.begin(), shape.size()});
  Extents strides{};
  std::int64_t stride = shape[innermost];
  for (std::size_t axis = shape.size(); axis-- > 0;)
    strides[axis] = axis == innermost ? 1 : std::exchange(stride, stride * shape[axis]);
  const auto rank = static_cast<int>(shape.size());
  return is_release_2_ ? initialize<1024>(init_strided_, rank, extents.data(), kFloat32, strides.data())
                       : create(create_strided_, destroy_layout_, rank, extents.data(), kFloat32, strides.data());
}

OneDnn::Handle OneDnn::any_layout(const Shape& shape) const {
  const Extents extents = extents_of({shape.begin(), shape.size()});
  const auto rank = static_cast<int>(shape.size());
  return is_release_2_ ? initialize<1024>(init_tagged_, rank, extents.data(), kFloat32, kAnyFormat)
                       : create(create_tagged_, destroy_layout_, rank, extents.data(), kFloat32, kAnyFormat);
}

OneDnn::Handle OneDnn::describe_convolution(ConvolutionPass pass, const ConvolutionShape& shape, const void* x,
                                            const void* weight, const void* bias, const void* y) const {
  const Extents stride = extents_of(std::span(shape.stride).last(shape.spatial_axes));
  const Extents gaps = extents_of(std::span(shape.dilate).last(shape.spatial_axes), -1);
  const Extents pad = extents_of(std::span(shape.pad).last(shape.spatial_axes));
  // A gradient is told of its forward pass, so that it takes the same layouts.
  const Handle hint = pass == ConvolutionPass::forward
                          ? nullptr
                          : describe_convolution(ConvolutionPass::forward, shape, x, weight, nullptr, y);
  if (is_release_2_) {
    const auto fill = [&](auto function, auto... arguments) {
      return initialize<8192>(function, arguments..., y, stride.data(), gaps.data(), pad.data(), pad.data());
    };
    const Handle operation = pass == ConvolutionPass::forward
                                 ? fill(init_forward_, kForwardTraining, kDirect, x, weight, bias)
                             : pass == ConvolutionPass::data ? fill(init_data_, kDirect, x, weight)
                                                             : fill(init_weight_, kDirect, x, weight, nullptr);
    return create(create_descriptor_, destroy_descriptor_, operation.get(), attributes_, engine_, hint.get());
  }
  if (pass == ConvolutionPass::forward) {
    return create(create_forward_, destroy_descriptor_, engine_, kForwardTraining, kDirect, x, weight, bias, y,
                  stride.data(), gaps.data(), pad.data(), pad.data(), attributes_);
  }
  const auto gradient = [&](auto function, auto... arguments) {
    return create(function, destroy_descriptor_, engine_, kDirect, x, weight, arguments..., y, stride.data(),
                  gaps.data(), pad.data(), pad.data(), hint.get(), attributes_);
  };
  return pass == ConvolutionPass::data ? gradient(create_data_) : gradient(create_weight_, nullptr);
}

OneDnn::Handle OneDnn::describe_reorder(const void* from, const void* to) const {
  return create(create_reorder_, destroy_descriptor_, from, engine_, to, engine_, attributes_);
}

const void* OneDnn::layout_of(const Handle& descriptor, int role) const {
  return query_layout_(descriptor.get(), kQueryArgument, role);
}

bool OneDnn::is_reference(const Handle& descriptor) const {
  const char* name = nullptr;
  return query_(descriptor.get(), kQueryName, 0, static_cast<void*>(&name)) != 0 ||
         std::string_view(name).starts_with("ref");
}

OneDnn::Handle OneDnn::make_primitive(const Handle& descriptor) const {
  return create(create_primitive_, destroy_primitive_, descriptor.get());
}

void OneDnn::execute(const Handle& primitive, std::span<const Argument> arguments) const {
  std::vector<Handle> owners;
  std::vector<Bound> bound;
  for (const Argument& argument : arguments) {
    owners.push_back(create(create_memory_, destroy_memory_, argument.layout, engine_, argument.data));
    if (owners.back() == nullptr) throw std::bad_alloc();
    bound.push_back({argument.role, owners.back().get()});
  }
  // A stream on the CPU has finished when the call returns.
  const Handle stream = create(create_stream_, destroy_stream_, engine_, kInOrder);
  check(execute_(primitive.get(), stream.get(), static_cast<int>(bound.size()), bound.data()));
}

}  // namespace ndrt::detail
