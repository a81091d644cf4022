#pragma once

#include <functional>
#include <map>

#include "ops/internal/tape.h"

namespace ndrt::detail {

/// Whether `array` is dense, fills its storage, and is the only way to it, so that a change to it cannot be seen.
bool is_exclusive(const NDArray& array);

/// The nodes that have a gradient waiting, taken latest first, so that each has all of its gradient by then.
class Frontier {
 public:
  struct Entry {
    std::shared_ptr<Node> node;
    std::vector<NDArray> grads;
    std::size_t uses = 0;
  };

  void add(const std::shared_ptr<Node>& node, std::size_t output, NDArray grad);
  /// Adds `grad` to the part of an input's gradient that `part_of` makes a view of.
  void add_to_part(const Slot& input, const NDArray& grad, const std::function<NDArray(const NDArray&)>& part_of);

  bool empty() const { return entries_.empty(); }
  Entry pop();

 private:
  /// The sum so far, which is undefined at first.
  NDArray& total_for_one_more(const std::shared_ptr<Node>& node, std::size_t output);

  std::map<std::uint64_t, Entry, std::greater<>> entries_;
};

}  // namespace ndrt::detail
