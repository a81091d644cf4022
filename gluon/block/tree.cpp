// Naming, collecting and printing a tree of blocks.

#include <pthread.h>

#include <algorithm>

#include "gluon/internal/block_tree.h"
#include "params/internal/parameter_impl.h"
#include "params/internal/text.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {
namespace {

using State = BlockNames::State;

struct ThreadNames {
  /// The block of the innermost open scope that has `property`, or null.
  template <class Property>
  State* innermost_with(Property State::* property) const {
    const auto found = std::find_if(scopes.rbegin(), scopes.rend(),
                                    [&](const auto& state) { return static_cast<bool>(*state.*property); });
    return found == scopes.rend() ? nullptr : found->get();
  }

  std::vector<std::shared_ptr<State>> scopes;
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

std::string automatic_prefix(const std::string& stem) {
  ThreadNames& names = thread_names();
  State* const scope = names.innermost_with(&State::has_scope);
  int& count = (scope != nullptr ? scope->counters : names.counters)[stem];
  return fmt::format("{}{}_", stem, count++);
}

/// Throws if a block that was given `shared` has parameters of its own in their place. `own` has all that it uses.
void check_sharing(const BlockTree& block, const ParameterDict& own, const ParameterDict& shared) {
  for (const Parameter& parameter : own) {
    const std::optional<Parameter> other = Sharing::find(shared, parameter.name());
    if (!other || *other == parameter || snapshot_of(parameter)->is_constant) continue;
    fail(
        ErrorKind::value,
        "block '{}' was given `params`, but has another parameter named '{}'; make its parameters with params.get, "
        "and its children in name_scope()",
        block.names.name(), parameter.name());
  }
  const auto is_used = [&](const Parameter& parameter) { return own.contains(parameter.name()); };
  if (std::ranges::all_of(shared, is_used)) return;
  const BlockTree* stranger = nullptr;
  for (const BlockTree& child : block.children) {
    for (const Parameter& parameter : collect_params(child)) {
      if (Sharing::find(shared, parameter.name())) return;
      if (!block.names->has_scope || !child.names->shared) stranger = &child;
    }
  }
  if (stranger == nullptr) return;
  fail(ErrorKind::value,
       "block '{}' was given `params`, but its child '{}' shares none of them, since they are found by name; give "
       "both blocks a prefix that is not empty, and make their children in name_scope()",
       block.names.name(), stranger->name);
}

void collect(const BlockTree& block, ParameterDict& all) {
  const std::optional<ParameterDict>& shared = block.names->shared;
  const bool is_checked = block.names->was_given_params;
  ParameterDict own = is_checked ? ParameterDict() : all;
  own.update(block.names->params);
  for (const auto& [name, parameter] : block.registered) own.add(parameter);
  for (const BlockTree& child : block.children) collect(child, own);
  if (!is_checked || !shared) return;
  check_sharing(block, own, *shared);
  all.update(own);
}

}  // namespace

BlockNames::BlockNames(const std::string& type_name, const gluon::BlockOptions& options)
    : state_(std::make_shared<State>()) {
  const std::string stem = options.alias.empty() ? lower_case(type_name) : options.alias;
  const std::string own_prefix = options.prefix ? *options.prefix : automatic_prefix(stem);
  const State* const current_scope = thread_names().innermost_with(&State::has_scope);
  state_->has_scope = !own_prefix.empty();
  state_->prefix = current_scope != nullptr ? current_scope->prefix + own_prefix : own_prefix;
  const std::string scope_prefix = current_scope != nullptr ? current_scope->params.prefix() : "";
  const std::string params_prefix = options.params ? options.params->prefix() : scope_prefix + own_prefix;
  state_->shared = options.params;
  state_->was_given_params = options.params.has_value();
  // A child that is tied to its sibling finds the rest of its parameters in what their parent shares.
  if (const State* outer = thread_names().innermost_with(&State::shared); outer && outer->shared)
    state_->shared = options.params ? Sharing::of_both(*options.params, *outer->shared) : *outer->shared;
  const std::optional<ParameterDict>& shared = state_->shared;
  state_->params = shared ? ParameterDict(params_prefix, *shared) : ParameterDict(params_prefix);
}

std::string BlockNames::name() const {
  const std::string& prefix = state_->prefix;
  return prefix.substr(0, prefix.size() - (prefix.ends_with('_') ? 1 : 0));
}

void BlockNames::open_scope() const { thread_names().scopes.push_back(state_); }

void BlockNames::close_scope() const {
  ThreadNames* const names = names_if_any();
  if (names == nullptr) return;
  // This scope need not be the innermost, since Python's generators may close scopes in any order.
  const auto own = std::find(names->scopes.rbegin(), names->scopes.rend(), state_);
  if (own != names->scopes.rend()) names->scopes.erase(std::next(own).base());
}

ParameterDict collect_params(const BlockTree& block) {
  ParameterDict all(block.names->params.prefix());
  collect(block, all);
  return all;
}

std::string describe_children(const std::string& type_name,
                              const std::vector<std::pair<std::string, std::string>>& children) {
  std::vector<std::string> lines;
  for (const auto& [name, text] : children) {
    std::string& line = lines.emplace_back(fmt::format("  ({}): ", name));
    for (const char letter : text) line += letter == '\n' ? "\n  " : std::string(1, letter);
  }
  return fmt::format("{}(\n{}\n)", type_name, fmt::join(lines, "\n"));
}

}  // namespace ndrt::detail
