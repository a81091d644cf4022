#pragma once

// Naming, collecting, saving and loading, for blocks in any language. A block's children and registered parameters
// are kept once, by the language that made the block, which describes them here for the length of a call.

#include <ndrt/gluon/block.h>

namespace ndrt::detail {

/// A shared handle to a block's prefix and its dict of parameters.
class NDRT_API BlockNames {
 public:
  struct State {
    std::string prefix;
    bool has_scope = true;                ///< An empty prefix of its own makes its name scope do nothing.
    std::map<std::string, int> counters;  ///< For the blocks that are made in its scope.
    ParameterDict params;
    std::optional<ParameterDict> shared;  ///< Where the block and its children look for parameters first.
    bool was_given_params = false;
  };

  /// Names a new block, within this thread's open scopes.
  BlockNames(const std::string& type_name, const gluon::BlockOptions& options);
  /// The names of a block that was pickled.
  explicit BlockNames(State state) : state_(std::make_shared<State>(std::move(state))) {}

  const State* operator->() const { return state_.get(); }
  /// The prefix without its last underscore.
  std::string name() const;

  void open_scope() const;
  void close_scope() const;

 private:
  std::shared_ptr<State> state_;
};

using NamedParameters = std::vector<std::pair<std::string, Parameter>>;

struct BlockTree {
  std::string name;  ///< What its parent calls it.
  BlockNames names;
  NamedParameters registered;
  std::vector<BlockTree> children;
  const Layer* layer = nullptr;  ///< For a built-in layer.
};

NDRT_API ParameterDict collect_params(const BlockTree& block);
NDRT_API void save_parameters(const BlockTree& block, const std::filesystem::path& path, bool deduplicate);
NDRT_API void load_parameters(const BlockTree& block, const ArrayFile& file, const LoadOptions& options);

/// From each child's name and text.
NDRT_API std::string describe_children(const std::string& type_name,
                                       const std::vector<std::pair<std::string, std::string>>& children);

}  // namespace ndrt::detail
