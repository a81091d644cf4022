#include "gluon/nn/images.h"

#include <algorithm>

#include "runtime/internal/fail.h"

namespace ndrt::detail {

ImageAxes::ImageAxes(int spatial_axes, const std::string& layout) : spatial_axes(spatial_axes), layout(layout) {
  if (spatial_axes < 1 || spatial_axes > 3)
    fail(ErrorKind::value, "expected one to three spatial axes, got {}", spatial_axes);
  const std::string spatial = std::string("DHW").substr(3 - spatial_axes);
  if (layout.empty()) this->layout = "NC" + spatial;
  check_choice("layout", this->layout, ("NC" + spatial).c_str(), ("N" + spatial + "C").c_str());
}

Shape ImageAxes::per_axis(const char* argument, const Shape& given, std::int64_t lowest) const {
  Shape entries = given;
  if (entries.size() == 1) entries.resize(spatial_axes, given[0]);
  if (std::ssize(entries) != spatial_axes)
    fail(ErrorKind::value, "expected {} to be a number or {} of them, got {}", argument, spatial_axes, given);
  check_size(argument, std::ranges::min(entries), lowest);
  return entries;
}

void ImageAxes::check_input(const LayerCall& call) const {
  if (std::ssize(call.shape(0)) == spatial_axes + 2) return;
  fail(ErrorKind::value, "{}: expected an input with the {} axes {}, got shape {}", call.title(), spatial_axes + 2,
       layout, call.shape(0));
}

LayerDef in_form(LayerDef record, const LayerForm& form) {
  record.name = form.name;
  record.options.create = form.create;
  return record;
}

}  // namespace ndrt::detail
