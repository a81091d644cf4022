#include "ops/internal/leaf_set.h"

#include "ops/internal/tape.h"

namespace ndrt::detail {
namespace {

/// SplitMix64's mixing function, which is a bijection.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

}  // namespace

/// A treap. The keys are scrambled too, so that unions reach the whole tree in time, and drop the dead leaves.
struct LeafSet::Tree {
  std::uint64_t key;
  std::weak_ptr<Node> leaf;
  LeafSet left = {};
  LeafSet right = {};

  std::uint64_t priority() const { return scramble(key); }
};

LeafSet::LeafSet(const std::shared_ptr<Node>& leaf)
    : root_(std::make_shared<Tree>(Tree{scramble(leaf->sequence), leaf})) {}

LeafSet LeafSet::with_children(const LeafSet& left, const LeafSet& right) const {
  if (left.root_ == root_->left.root_ && right.root_ == root_->right.root_) return *this;
  LeafSet changed;
  changed.root_ = std::make_shared<Tree>(Tree{root_->key, root_->leaf, left, right});
  return changed;
}

LeafSet LeafSet::below(std::uint64_t key) const {
  if (root_ == nullptr) return {};
  if (root_->key == key) return root_->left;
  return root_->key < key ? with_children(root_->left, root_->right.below(key)) : root_->left.below(key);
}

LeafSet LeafSet::above(std::uint64_t key) const {
  if (root_ == nullptr) return {};
  if (root_->key == key) return root_->right;
  return root_->key > key ? with_children(root_->left.above(key), root_->right) : root_->right.above(key);
}

LeafSet LeafSet::operator|(const LeafSet& other) const {
  if (root_ == nullptr || root_ == other.root_) return other;
  if (other.root_ == nullptr) return *this;
  if (root_->priority() < other.root_->priority()) return other | *this;
  const LeafSet left = root_->left | other.below(root_->key);
  const LeafSet right = root_->right | other.above(root_->key);
  if (root_->leaf.expired()) return left | right;
  const Tree& theirs = *other.root_;
  const bool is_theirs =
      theirs.key == root_->key && theirs.left.root_ == left.root_ && theirs.right.root_ == right.root_;
  return is_theirs ? other : with_children(left, right);
}

void LeafSet::append_to(std::vector<std::shared_ptr<Node>>& leaves) const {
  if (root_ == nullptr) return;
  root_->left.append_to(leaves);
  if (std::shared_ptr<Node> leaf = root_->leaf.lock()) leaves.push_back(std::move(leaf));
  root_->right.append_to(leaves);
}

}  // namespace ndrt::detail
