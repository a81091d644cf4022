#pragma once

#include "ops/convolution/backend.h"
#include "ops/convolution/gpu/cudnn_library.h"

namespace ndrt::detail::cudnn {

/// A pass on dense arrays.
struct Problem {
  int device;
  ConvolutionPass pass;
  DType dtype;
  std::int64_t alignment;  ///< Of every array, in bytes.
  ConvolutionShape shape;

  auto operator<=>(const Problem&) const = default;
};

/// No plan needs more workspace than this.
std::int64_t workspace_limit(const ConvolutionShape& shape, DType dtype);

/// An engine that is ready to run.
class Plan {
 public:
  /// The first of the engines that cuDNN's heuristics list that is deterministic and keeps the dtype's precision.
  /// No engine is timed, since the winner, and so the result's bits, could differ from run to run.
  static std::optional<Plan> make(Handle handle, const Problem& problem);

  std::int64_t workspace_bytes() const { return workspace_bytes_; }
  /// Returns cuDNN's status.
  int run(Handle handle, const ConvolutionOperands& operands, std::byte* workspace) const;

 private:
  Plan(Descriptor plan, std::int64_t workspace_bytes) : plan_(std::move(plan)), workspace_bytes_(workspace_bytes) {}

  Descriptor plan_;
  std::int64_t workspace_bytes_;
};

}  // namespace ndrt::detail::cudnn
