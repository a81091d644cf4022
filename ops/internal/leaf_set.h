#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace ndrt::detail {

struct Node;

/// A set of autograd's leaves, which does not keep them alive. It never changes, and a union shares what it can
/// with its operands, so that a deep model can have a set for each layer.
class LeafSet {
 public:
  LeafSet() = default;
  explicit LeafSet(const std::shared_ptr<Node>& leaf);

  LeafSet operator|(const LeafSet& other) const;

  /// Appends those that are still alive.
  void append_to(std::vector<std::shared_ptr<Node>>& leaves) const;

 private:
  struct Tree;

  LeafSet with_children(const LeafSet& left, const LeafSet& right) const;
  LeafSet below(std::uint64_t key) const;
  LeafSet above(std::uint64_t key) const;

  std::shared_ptr<const Tree> root_;
};

}  // namespace ndrt::detail
