#pragma once

// What the layers share that come in forms for one to three spatial axes.

#include "gluon/nn/records.h"

namespace ndrt::detail {

/// The axes of a layer's input.
struct ImageAxes {
  /// Throws unless there are one to three spatial axes, and `layout` is one of their two or is empty.
  ImageAxes(int spatial_axes, const std::string& layout);

  bool has_channels_last() const { return layout.ends_with('C'); }
  /// An entry for each spatial axis, from that or from one for all. Throws if one is under `lowest`.
  Shape per_axis(const char* argument, const Shape& given, std::int64_t lowest) const;
  /// Throws unless the first input has these axes.
  void check_input(const LayerCall& call) const;

  int spatial_axes;
  std::string layout;
};

/// One of several records that share an options struct. `Options::defaults(Arguments...)` tells them apart.
template <class Options, auto... Arguments>
std::shared_ptr<void> create_form(const void* source) {
  return std::make_shared<Options>(source == nullptr ? Options::defaults(Arguments...)
                                                     : *static_cast<const Options*>(source));
}

struct LayerForm {
  const char* name;
  std::shared_ptr<void> (*create)(const void* source);
};

/// `record` with that name and those defaults.
LayerDef in_form(LayerDef record, const LayerForm& form);

}  // namespace ndrt::detail
