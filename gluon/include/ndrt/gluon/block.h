#pragma once

#include <ndrt/params/parameter_dict.h>

#include <concepts>

namespace ndrt {

namespace detail {
struct BlockState;
class Layer;
}  // namespace detail

namespace gluon {

class NameScope;

struct BlockOptions {
  /// In place of the automatic one, such as "dense0_". An enclosing name scope's prefix still goes in front.
  std::optional<std::string> prefix = std::nullopt;
  /// Parameters to share: another block's `params()`, or its `collect_params()` to share its children's too.
  /// Those are found by name, so both blocks must make their children in `name_scope()`.
  std::optional<ParameterDict> params = std::nullopt;
  /// What the automatic prefix begins with, if not the type's name in lower case.
  std::string alias = {};
};

struct SaveParametersOptions {
  bool deduplicate = false;  ///< Saves a shared parameter once, not under each of its names.
};

/// A part of a network, with parameters and other blocks in it. A copy is a second handle to the same name,
/// parameters and children. To write your own, derive from it and override `forward`.
class NDRT_API Block {
 public:
  struct Child {
    std::string name;
    std::shared_ptr<const Block> block;
  };

  /// `type_name` is what it prints as.
  explicit Block(std::string type_name = "Block", const BlockOptions& options = {});

  // Declared so that there is no move, which would leave a handle to nothing.
  Block(const Block&) = default;
  Block& operator=(const Block&) = default;
  virtual ~Block() = default;

  NDArray operator()(const NDArray& x) const { return forward(x); }
  /// What a Sequential calls. A block with other inputs or outputs leaves it alone, and has its own operator().
  virtual NDArray forward(const NDArray& x) const;
  /// What `to_string` gives: by default the type's name and a line for each child.
  virtual std::string describe() const;

  const std::string& type_name() const;
  const std::string& prefix() const;
  /// The prefix without its last underscore.
  std::string name() const;

  /// While the result lives, blocks that this thread makes get this one's prefix in front of theirs.
  [[nodiscard]] NameScope name_scope() const;

  /// Keeps a copy of `block` and returns that. Files know the child by `name`.
  template <std::derived_from<Block> Derived>
  const Derived& register_child(const std::string& name, const Derived& block) const {
    const auto kept = std::make_shared<const Derived>(block);
    check_not_sliced(block, *kept);
    register_child(name, kept);
    return *kept;
  }
  /// Keeps `block` itself: for one that changes its own members, or whose type is not known.
  void register_child(const std::string& name, std::shared_ptr<const Block> block) const;
  const std::vector<Child>& children() const;

  /// Its own parameters, without its children's. Make one with `params().get(name, shape)`.
  ParameterDict params() const;
  /// Has files know a parameter by `name`, where it would have the name that `params().get` was given.
  void register_parameter(const std::string& name, const Parameter& parameter) const;
  /// Its parameters and then its children's. `select` is a regular expression for the start of a full name.
  ParameterDict collect_params(const std::string& select = {}) const;

  // These act on collect_params().
  void initialize(const init::Initializer& initializer = {}, const Contexts& contexts = {},
                  const InitializeOptions& options = {}) const;
  void reset_ctx(const Contexts& contexts) const;
  void cast(DType dtype) const;

  /// Under the structural names of MXNet 1.9.1, such as "0.weight", which hold no prefix.
  void save_parameters(const std::filesystem::path& path, const SaveParametersOptions& options = {}) const;
  /// All or nothing. It takes structural names of any MXNet version, and full names with or without this block's
  /// prefix.
  void load_parameters(const std::filesystem::path& path, const LoadOptions& options = {}) const;
  void load_parameters(const ArrayFile& file, const LoadOptions& options = {}) const;

 private:
  friend struct detail::BlockState;

  static void check_not_sliced(const Block& original, const Block& copy);

  std::shared_ptr<detail::BlockState> state_;
};

/// The base of the built-in layers and losses, each of which a record defines. docs/classes.md lists them.
class NDRT_API LayerBlock : public Block {
 public:
  NDArray forward(const NDArray& x) const override { return run({x}); }
  std::string describe() const override;

 protected:
  LayerBlock(detail::Layer&& layer, const BlockOptions& block);

  const detail::Layer& layer() const;
  Parameter parameter(std::size_t position) const;
  NDArray run(std::initializer_list<NDArray> inputs) const;

 private:
  std::shared_ptr<const Block> activation_;
};

/// See Block::name_scope.
class NDRT_API NameScope {
 public:
  explicit NameScope(const Block& block);
  ~NameScope();
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;

  /// Block::register_child, for a member's initializer, where the scope lasts just while the child is made:
  /// `nn::Dense head = name_scope().register_child("head", nn::Dense(10));`
  template <std::derived_from<Block> Derived>
  const Derived& register_child(const std::string& name, const Derived& child) const {
    return block_.register_child(name, child);
  }

 private:
  Block block_;
};

/// As Gluon prints a block. It reads no values, and never throws.
NDRT_API std::string to_string(const Block& block);
NDRT_API std::ostream& operator<<(std::ostream& out, const Block& block);

}  // namespace gluon
}  // namespace ndrt
