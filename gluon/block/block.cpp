// Blocks that are made in C++.

#include <ndrt/gluon/nn.h>
#include <ndrt/ops/joining.h>

#include <algorithm>
#include <ostream>
#include <typeinfo>
#include <utility>

#include "gluon/internal/layer.h"
#include "params/internal/name_pattern.h"
#include "runtime/internal/fail.h"

namespace ndrt {

/// What the handles to one block share.
struct detail::BlockState {
  static BlockState& of(const gluon::Block& block) { return *block.state_; }

  BlockTree tree(const std::string& name = {}) const {
    BlockTree described{name, names, registered, {}, layer.get()};
    for (const auto& child : children) described.children.push_back(of(*child.block).tree(child.name));
    return described;
  }

  bool contains(const BlockState& sought) const {
    return this == &sought ||
           std::ranges::any_of(children, [&](const auto& child) { return of(*child.block).contains(sought); });
  }

  BlockNames names;
  std::string type_name;
  NamedParameters registered;
  std::vector<gluon::Block::Child> children;
  std::unique_ptr<Layer> layer;
};

namespace gluon {

using detail::BlockState;
using detail::fail;

Block::Block(std::string type_name, const BlockOptions& options)
    : state_(std::make_shared<BlockState>(BlockState{{type_name, options}, std::move(type_name)})) {}

NDArray Block::forward(const NDArray& /*x*/) const {
  fail(ErrorKind::state, "{} '{}' has no forward of one array; override it, or pass the arguments that it takes",
       type_name(), name());
}

std::string Block::describe() const {
  std::vector<std::pair<std::string, std::string>> texts;
  for (const Child& child : children()) texts.emplace_back(child.name, child.block->describe());
  return detail::describe_children(type_name(), texts);
}

const std::string& Block::type_name() const { return state_->type_name; }
const std::string& Block::prefix() const { return state_->names->prefix; }
std::string Block::name() const { return state_->names.name(); }
NameScope Block::name_scope() const { return NameScope(*this); }
const std::vector<Block::Child>& Block::children() const { return state_->children; }
ParameterDict Block::params() const { return state_->names->params; }

void Block::check_not_sliced(const Block& original, const Block& copy) {
  if (typeid(original) == typeid(copy)) return;
  fail(ErrorKind::type, "cannot copy {} '{}' through a reference to its base; pass its own type, or a shared_ptr",
       original.type_name(), original.name());
}

void Block::register_child(const std::string& name, std::shared_ptr<const Block> block) const {
  if (block == nullptr) fail(ErrorKind::value, "child '{}' of block '{}' is null", name, this->name());
  if (block->state_->contains(*state_))
    fail(ErrorKind::value, "block '{}' cannot be a part of itself", this->name());
  const auto existing = std::ranges::find(state_->children, name, &Child::name);
  if (existing == state_->children.end()) return state_->children.push_back({name, std::move(block)});
  existing->block = std::move(block);
}

void Block::register_parameter(const std::string& name, const Parameter& parameter) const {
  const auto existing = std::ranges::find(state_->registered, name, &detail::NamedParameters::value_type::first);
  if (existing == state_->registered.end()) {
    state_->registered.emplace_back(name, parameter);
  } else if (existing->second != parameter) {
    fail(ErrorKind::value, "block '{}' has another parameter as '{}'; to share parameters, make it with `params`",
         this->name(), name);
  }
}

ParameterDict Block::collect_params(const std::string& select) const {
  ParameterDict all = detail::collect_params(state_->tree());
  if (select.empty()) return all;
  const detail::NamePattern pattern(select);
  ParameterDict selected(all.prefix());
  for (const Parameter& parameter : all) {
    if (pattern.matches_start_of(parameter.name())) selected.add(parameter);
  }
  return selected;
}

void Block::initialize(const init::Initializer& initializer, const Contexts& contexts,
                       const InitializeOptions& options) const {
  collect_params().initialize(initializer, contexts, options);
}

void Block::reset_ctx(const Contexts& contexts) const { collect_params().reset_ctx(contexts); }
void Block::cast(DType dtype) const { collect_params().cast(dtype); }

void Block::save_parameters(const std::filesystem::path& path, const SaveParametersOptions& options) const {
  detail::save_parameters(state_->tree(), path, options.deduplicate);
}

void Block::load_parameters(const std::filesystem::path& path, const LoadOptions& options) const {
  load_parameters(ArrayFile(path), options);
}

void Block::load_parameters(const ArrayFile& file, const LoadOptions& options) const {
  detail::load_parameters(state_->tree(), file, options);
}

NameScope::NameScope(const Block& block) : block_(block) { BlockState::of(block).names.open_scope(); }
NameScope::~NameScope() { BlockState::of(block_).names.close_scope(); }

const Block& nn::Sequential::operator[](std::size_t position) const {
  if (position >= size()) fail(ErrorKind::index, "'{}' has {} blocks, so none is at {}", name(), size(), position);
  return *children()[position].block;
}

std::string nn::Sequential::next_name() const {
  std::size_t number = size();
  while (std::ranges::count(children(), std::to_string(number), &Child::name) != 0) ++number;
  return std::to_string(number);
}

NDArray nn::Sequential::forward(const NDArray& x) const {
  NDArray result = x;
  for (const Child& child : children()) result = child.block->forward(result);
  return result;
}

NDArray nn::Concurrent::forward(const NDArray& x) const {
  std::vector<NDArray> results;
  for (const Child& child : children()) results.push_back(child.block->forward(x));
  return concat(results, axis_);
}

LayerBlock::LayerBlock(detail::Layer&& layer, const BlockOptions& block)
    : Block(layer.record().name,
            {block.prefix, block.params, block.alias.empty() ? layer.declared().alias : block.alias}) {
  if (const std::string name = layer.declared().activation.value_or(""); !name.empty()) {
    const NameScope scope(*this);
    activation_ = std::make_shared<nn::Activation>(name, BlockOptions{name + "_"});
    register_child("act", activation_);
  }
  for (const detail::ParameterDef& def : layer.declared().parameters) {
    if (def.present) register_parameter(def.name, def.make(params(), def.init));
  }
  BlockState& state = BlockState::of(*this);
  layer.bind(type_name(), name(), state.registered);
  state.layer = std::make_unique<detail::Layer>(std::move(layer));
}

const detail::Layer& LayerBlock::layer() const { return *BlockState::of(*this).layer; }
Parameter LayerBlock::parameter(std::size_t position) const { return layer().parameter(position); }

NDArray LayerBlock::run(std::initializer_list<NDArray> inputs) const {
  const NDArray output = layer().run(inputs).output;
  return activation_ ? activation_->forward(output) : output;
}

std::string LayerBlock::describe() const { return layer().describe(activation_ ? activation_->describe() : ""); }

std::string to_string(const Block& block) {
  return detail::text_or("Block", [&] { return block.describe(); });
}

std::ostream& operator<<(std::ostream& out, const Block& block) { return out << to_string(block); }

}  // namespace gluon
}  // namespace ndrt
