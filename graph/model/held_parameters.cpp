#include "graph/model/held_parameters.h"

#include <ndrt/runtime/placeholder.h>

#include <unordered_set>

#include "graph/passes/cache.h"
#include "ops/internal/packed_weight.h"

namespace ndrt::detail {

void HeldParameters::add(NamedArray parameter) {
  held_.push_back(std::move(parameter));
  unpacked_shapes_.emplace_back();
}

void HeldParameters::pack_weights(const Symbol& symbol) {
  std::unordered_set<std::string_view> weights;
  for (const Symbol::Node& node : symbol.nodes()) {
    if (node.op == "Convolution" && node.inputs.size() > 1)
      weights.insert(symbol.nodes()[node.inputs[1].node].name);
  }
  const PlaceholderScope computes(false);
  for (std::size_t i = 0; i < held_.size(); ++i) {
    auto& [name, array] = held_[i];
    const NDArray packed = weights.contains(name) ? pack_weight_in_place(array) : NDArray();
    if (!packed.defined()) continue;
    unpacked_shapes_[i] = array.shape();
    array = packed;
  }
}

const NamedArrays& HeldParameters::plain() const {
  const auto keep = [&](const std::shared_ptr<const NamedArrays>& offered) {
    const ReentrantGuard guard(plan::model_lock());
    if (plain_ == nullptr) plain_ = offered;
    return plain_.get();
  };
  if (const NamedArrays* kept = keep(nullptr)) return *kept;
  const PlaceholderScope computes(false);
  return *keep(std::make_shared<const NamedArrays>(for_plan()));
}

NamedArrays HeldParameters::for_plan() const {
  NamedArrays arrays = held_;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (const std::optional<Shape>& shape = unpacked_shapes_[i])
      arrays[i].array = unpack_weight(arrays[i].array, *shape);
  }
  return arrays;
}

}  // namespace ndrt::detail
