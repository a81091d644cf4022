#include <ndrt/gluon/nn.h>

#include <algorithm>

#include "runtime/internal/fail.h"

namespace ndrt::gluon::nn {

const Block& Sequential::operator[](std::size_t position) const {
  if (position >= size())
    detail::fail(ErrorKind::index, "'{}' has {} blocks, so none is at {}", name(), size(), position);
  return *children()[position].block;
}

std::string Sequential::next_name() const {
  std::size_t number = size();
  while (std::ranges::count(children(), std::to_string(number), &Child::name) != 0) ++number;
  return std::to_string(number);
}

NDArray Sequential::forward(const NDArray& x) const {
  NDArray result = x;
  for (const Child& child : children()) result = child.block->forward(result);
  return result;
}

}  // namespace ndrt::gluon::nn
