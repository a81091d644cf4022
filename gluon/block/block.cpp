// A block's name, its children and its parameters.

#include <pthread.h>

#include <algorithm>
#include <cctype>
#include <ostream>
#include <typeinfo>
#include <utility>

#include "gluon/internal/block_state.h"
#include "params/internal/name_pattern.h"
#include "params/internal/parameter_impl.h"
#include "params/internal/sharing.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/print.h"

namespace ndrt {

std::string detail::describe_children(const std::string& type_name, const std::vector<ChildText>& children) {
  std::vector<std::string> lines;
  for (const auto& [name, text] : children) {
    std::string& line = lines.emplace_back(fmt::format("  ({}): ", name));
    for (const char letter : text) line += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  return fmt::format("{}(\n{}\n)", type_name, fmt::join(lines, "\n"));
}

namespace gluon {
namespace {

using detail::BlockState;
using detail::fail;
using detail::Sharing;

struct ThreadNames {
  /// The block of the innermost open scope that has `property`, or null.
  template <class Property>
  BlockState* innermost_with(Property BlockState::* property) const {
    const auto found = std::find_if(scopes.rbegin(), scopes.rend(),
                                    [&](const auto& state) { return static_cast<bool>(*state.*property); });
    return found == scopes.rend() ? nullptr : found->get();
  }

  std::vector<std::shared_ptr<BlockState>> scopes;
  std::map<std::string, int> counters;  ///< For the blocks that are made outside any scope.
};

/// Not a thread_local object, since a destructor may make a block after those are gone. A key's value outlasts
/// them.
pthread_key_t names_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    if (pthread_key_create(&made, [](void* names) { delete static_cast<ThreadNames*>(names); }) != 0)
      throw std::bad_alloc();
    return made;
  }();
  return key;
}

ThreadNames* names_if_any() { return static_cast<ThreadNames*>(pthread_getspecific(names_key())); }

ThreadNames& thread_names() {
  if (ThreadNames* known = names_if_any()) return *known;
  auto names = std::make_unique<ThreadNames>();
  if (pthread_setspecific(names_key(), names.get()) != 0) throw std::bad_alloc();
  return *names.release();
}

std::string automatic_prefix(const std::string& type_name, std::string stem) {
  if (stem.empty()) {
    for (const unsigned char letter : type_name) stem += static_cast<char>(std::tolower(letter));
  }
  ThreadNames& names = thread_names();
  BlockState* const scope = names.innermost_with(&BlockState::has_scope);
  int& count = (scope != nullptr ? scope->counters : names.counters)[stem];
  return fmt::format("{}{}_", stem, count++);
}

bool contains(const Block& block, const BlockState& sought) {
  return &BlockState::of(block) == &sought || std::ranges::any_of(block.children(), [&](const Block::Child& child) {
    return contains(*child.block, sought);
  });
}

void collect(const Block& block, ParameterDict& all);

/// Throws if a block that was given `shared` has parameters of its own in place of those. It has them all in `own`.
void check_sharing(const Block& block, const ParameterDict& own, const ParameterDict& shared) {
  const BlockState& state = BlockState::of(block);
  for (const Parameter& parameter : own) {
    const std::optional<Parameter> other = Sharing::find(shared, parameter.name());
    if (!other || *other == parameter || detail::snapshot_of(parameter)->is_constant) continue;
    fail(
        ErrorKind::value,
        "block '{}' was given `params`, but has another parameter named '{}'; make its parameters with params.get, "
        "and its children in name_scope()",
        block.name(), parameter.name());
  }
  const auto is_used = [&](const Parameter& parameter) { return own.contains(parameter.name()); };
  if (std::ranges::all_of(shared, is_used)) return;
  const Block::Child* stranger = nullptr;
  for (const Block::Child& child : state.children) {
    for (const Parameter& parameter : child.block->collect_params()) {
      if (Sharing::find(shared, parameter.name())) return;
      if (!state.has_scope || !BlockState::of(*child.block).shared) stranger = &child;
    }
  }
  if (stranger == nullptr) return;
  fail(ErrorKind::value,
       "block '{}' was given `params`, but its child '{}' shares none of them, since they are found by name; give "
       "both blocks a prefix that is not empty, and make their children in name_scope()",
       block.name(), stranger->name);
}

void collect_unchecked(const BlockState& state, ParameterDict& all) {
  all.update(state.params);
  for (const BlockState::Registered& entry : state.registered) all.add(entry.parameter);
  for (const Block::Child& child : state.children) collect(*child.block, all);
}

void collect(const Block& block, ParameterDict& all) {
  const BlockState& state = BlockState::of(block);
  if (!state.was_given_params || !state.shared) return collect_unchecked(state, all);
  ParameterDict own;
  collect_unchecked(state, own);
  check_sharing(block, own, *state.shared);
  all.update(own);
}

}  // namespace

Block::Block(std::string type_name, const BlockOptions& options) : state_(std::make_shared<BlockState>()) {
  const std::string own_prefix = options.prefix ? *options.prefix : automatic_prefix(type_name, options.alias);
  const BlockState* const current_scope = thread_names().innermost_with(&BlockState::has_scope);
  state_->type_name = std::move(type_name);
  state_->has_scope = !own_prefix.empty();
  state_->prefix = current_scope != nullptr ? current_scope->prefix + own_prefix : own_prefix;
  std::string params_prefix = own_prefix;
  if (options.params) {
    params_prefix = options.params->prefix();
    state_->shared = options.params;
  } else if (current_scope != nullptr) {
    params_prefix = current_scope->params.prefix() + own_prefix;
  }
  state_->was_given_params = options.params.has_value();
  // A child that is tied to its sibling finds the rest of its parameters in what their parent shares.
  if (const BlockState* outer = thread_names().innermost_with(&BlockState::shared); outer && outer->shared)
    state_->shared = options.params ? Sharing::of_both(*options.params, *outer->shared) : *outer->shared;
  const std::optional<ParameterDict>& shared = state_->shared;
  state_->params = shared ? ParameterDict(params_prefix, *shared) : ParameterDict(params_prefix);
}

NDArray Block::forward(const NDArray& /*x*/) const {
  fail(ErrorKind::state, "{} '{}' has no forward of one array; override it, or pass the arguments that it takes",
       type_name(), name());
}

std::string Block::describe() const {
  std::vector<detail::ChildText> texts;
  for (const Child& child : children()) texts.emplace_back(child.name, child.block->describe());
  return detail::describe_children(type_name(), texts);
}

const std::string& Block::type_name() const { return state_->type_name; }
const std::string& Block::prefix() const { return state_->prefix; }
std::string Block::name() const { return prefix().substr(0, prefix().size() - (prefix().ends_with('_') ? 1 : 0)); }
NameScope Block::name_scope() const { return NameScope(*this); }
const std::vector<Block::Child>& Block::children() const { return state_->children; }
ParameterDict Block::params() const { return state_->params; }

void Block::check_not_sliced(const Block& original, const Block& copy) {
  if (typeid(original) == typeid(copy)) return;
  fail(ErrorKind::type, "cannot copy {} '{}' through a reference to its base; pass its own type, or a shared_ptr",
       original.type_name(), original.name());
}

void Block::register_child(const std::string& name, std::shared_ptr<const Block> block) const {
  if (block == nullptr) fail(ErrorKind::value, "child '{}' of block '{}' is null", name, this->name());
  if (contains(*block, *state_)) fail(ErrorKind::value, "block '{}' cannot be a part of itself", this->name());
  const auto existing = std::ranges::find(state_->children, name, &Child::name);
  if (existing == state_->children.end()) return state_->children.push_back({name, std::move(block)});
  existing->block = std::move(block);
}

void Block::register_parameter(const std::string& name, const Parameter& parameter) const {
  const auto existing = std::ranges::find(state_->registered, name, &BlockState::Registered::name);
  if (existing == state_->registered.end()) return state_->registered.push_back({name, parameter, name});
  if (existing->parameter != parameter) {
    fail(ErrorKind::value, "block '{}' has another parameter as '{}'; to share parameters, make it with `params`",
         this->name(), name);
  }
}

ParameterDict Block::collect_params(const std::string& select) const {
  ParameterDict all(state_->params.prefix());
  collect(*this, all);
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

NameScope::NameScope(const Block& block) : block_(block) {
  thread_names().scopes.push_back(BlockState::handle_of(block));
}

NameScope::~NameScope() {
  ThreadNames* const names = names_if_any();
  if (names == nullptr) return;
  // It need not be the last, since Python's generators may close scopes in any order.
  const auto own = std::find(names->scopes.rbegin(), names->scopes.rend(), BlockState::handle_of(block_));
  if (own != names->scopes.rend()) names->scopes.erase(std::next(own).base());
}

std::string to_string(const Block& block) {
  return detail::text_or("Block", [&] { return block.describe(); });
}

std::ostream& operator<<(std::ostream& out, const Block& block) { return out << to_string(block); }

}  // namespace gluon
}  // namespace ndrt
