#pragma once

// The part of oneDNN's C interface that a convolution needs. It is declared here, since one build serves both
// release 2 and release 3, whose headers exclude each other. They differ only in how descriptors are made.

#include <array>
#include <cstdint>
#include <memory>
#include <span>

#include "ops/convolution/backend.h"

namespace ndrt::detail {

class OneDnn {
 public:
  /// Any object of oneDNN's. It is null if it could not be made, as is whatever is then made from it.
  using Handle = std::shared_ptr<void>;

  /// oneDNN's numbers for the arguments of a primitive. A gradient's is that of its array plus `kGradient`.
  enum Role : int { kSource = 1, kDestination = 17, kWeights = 33, kBias = 41, kScratchpad = 80, kGradient = 128 };

  struct Argument {
    int role;
    const void* layout;
    void* data;
  };

  /// Opens the library.
  OneDnn();

  /// Whether it was found, and runs on OpenMP. Another build would start threads of its own.
  bool is_usable() const { return attributes_ != nullptr; }

  /// Layouts of float32 arrays: a dense one, or whichever a primitive likes best. The dense one is row-major, but
  /// for the axis that is `innermost`.
  Handle dense_layout(const Shape& shape, std::size_t innermost) const;
  Handle any_layout(const Shape& shape) const;
  bool are_equal(const void* layout, const void* other) const { return equal_(layout, other) != 0; }
  std::int64_t bytes_of(const void* layout) const { return static_cast<std::int64_t>(size_(layout)); }

  /// Descriptors of primitives, for OpenMP's present count of threads. `bias` may be null.
  Handle describe_convolution(ConvolutionPass pass, const ConvolutionShape& shape, const void* x,
                              const void* weight, const void* bias, const void* y) const;
  Handle describe_reorder(const void* from, const void* to) const;
  /// It lives as long as the descriptor.
  const void* layout_of(const Handle& descriptor, int role) const;
  /// Whether it is oneDNN's plain loop, which is there to check the others.
  bool is_reference(const Handle& descriptor) const;

  Handle make_primitive(const Handle& descriptor) const;
  void execute(const Handle& primitive, std::span<const Argument> arguments) const;

 private:
  /// Its functions return a status, which is 0 for success.
  template <class... Parameters>
  using Function = int (*)(Parameters...);
  using In = const void*;
  using Dims = const std::int64_t*;
  using Destroy = Function<void*>;

  struct Bound {
    int role;
    void* memory;
  };

  bool is_release_2_ = false;
  void* engine_ = nullptr;
  void* attributes_ = nullptr;

  // Release 2 fills in structs of the caller's.
  Function<void*, int, Dims, int, Dims> init_strided_ = nullptr;
  Function<void*, int, Dims, int, int> init_tagged_ = nullptr;
  Function<void*, int, int, In, In, In, In, Dims, Dims, Dims, Dims> init_forward_ = nullptr;
  Function<void*, int, In, In, In, Dims, Dims, Dims, Dims> init_data_ = nullptr;
  Function<void*, int, In, In, In, In, Dims, Dims, Dims, Dims> init_weight_ = nullptr;
  Function<void**, In, In, In, In> create_descriptor_ = nullptr;

  // Release 3 makes objects.
  Function<void**, int, Dims, int, Dims> create_strided_ = nullptr;
  Function<void**, int, Dims, int, int> create_tagged_ = nullptr;
  Destroy destroy_layout_ = nullptr;
  Function<void**, In, int, int, In, In, In, In, Dims, Dims, Dims, Dims, In> create_forward_ = nullptr;
  Function<void**, In, int, In, In, In, Dims, Dims, Dims, Dims, In, In> create_data_ = nullptr;
  Function<void**, In, int, In, In, In, In, Dims, Dims, Dims, Dims, In, In> create_weight_ = nullptr;

  Function<In, In> equal_ = nullptr;
  std::size_t (*size_)(In) = nullptr;
  Function<void**, In, In, In, In, In> create_reorder_ = nullptr;
  Function<In, int, int, void*> query_ = nullptr;
  In (*query_layout_)(In, int, int) = nullptr;
  Destroy destroy_descriptor_ = nullptr;
  Function<void**, In> create_primitive_ = nullptr;
  Destroy destroy_primitive_ = nullptr;
  Function<void**, In, In, void*> create_memory_ = nullptr;
  Destroy destroy_memory_ = nullptr;
  Function<void**, In, unsigned> create_stream_ = nullptr;
  Destroy destroy_stream_ = nullptr;
  Function<In, In, int, const Bound*> execute_ = nullptr;
};

}  // namespace ndrt::detail
