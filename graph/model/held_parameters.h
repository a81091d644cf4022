#pragma once

#include <ndrt/graph/symbol.h>

namespace ndrt::detail {

/// A model's parameters. On the CPU, the large weights of a symbol's convolutions are held only in the order of the
/// kernels, until somebody asks for them.
class HeldParameters {
 public:
  void add(NamedArray parameter);
  /// Packs the weights that nothing else holds.
  void pack_weights(const Symbol& symbol);

  /// As they were given. The handles are the same at each call.
  const NamedArrays& plain() const;
  /// For a plan's trace, or placeholders: a packed weight is the result of `unpack_weight`.
  NamedArrays for_plan() const;

 private:
  NamedArrays held_;
  std::vector<std::optional<Shape>> unpacked_shapes_;
  mutable std::shared_ptr<const NamedArrays> plain_;  ///< It needs model_lock().
};

}  // namespace ndrt::detail
