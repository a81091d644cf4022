#pragma once

#include <vector>

#include "ops/convolution/cpu/onednn_library.h"

namespace ndrt::detail {

/// One pass of a convolution on dense arrays: oneDNN's primitive, and the reorders to and from the layouts that it
/// has chosen. It runs on as many threads as OpenMP offered when it was made. Threads may share it.
class OneDnnPass {
 public:
  OneDnnPass(const OneDnn& library, ConvolutionPass pass, const ConvolutionShape& shape, bool has_bias);

  /// False if oneDNN has no fast way to do it.
  bool is_usable() const { return is_usable_; }
  /// x, the weight, y and the bias, in that order.
  void run(const std::array<void*, 4>& arrays) const;

 private:
  struct Primitive {
    OneDnn::Handle descriptor;
    OneDnn::Handle code;
    const void* scratchpad = nullptr;
  };

  struct Operand {
    int role;
    bool is_result;
    OneDnn::Handle dense;
    const void* chosen = nullptr;
    Primitive reorder = {};   ///< Empty if the chosen layout is the dense one.
    std::int64_t offset = 0;  ///< Of the reordered copy in the scratch memory.
  };

  bool make(Primitive& primitive, OneDnn::Handle descriptor);

  const OneDnn& library_;
  Primitive convolution_;
  std::vector<Operand> operands_;
  std::int64_t copies_bytes_ = 0;
  std::int64_t scratchpad_bytes_ = 0;
  bool is_usable_ = false;
};

}  // namespace ndrt::detail
