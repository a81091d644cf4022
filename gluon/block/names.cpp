// A block's prefix, and the name scopes of each thread.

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

}  // namespace ndrt::detail
