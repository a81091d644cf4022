#pragma once

#include <ndrt/params/parameter_dict.h>

#include <thread>

namespace ndrt::detail {

/// A parameter's state, which never changes once it is in the parameter. A change is made to a copy, which takes
/// its place only if nothing has thrown. So a call on a whole dict changes all of its parameters or none, and a
/// thread that is reading keeps its arrays. Their values and their gradients are shared by all states.
struct ParameterImpl {
  std::string name;
  Shape shape;
  bool rank_is_known = true;
  DType dtype = DType::float32;
  GradReq grad_req = GradReq::write;
  init::Initializer own_initializer;
  double lr_mult = 1;
  double wd_mult = 1;
  bool allow_deferred_init = false;
  bool differentiable = true;
  bool stays_float32 = false;  ///< A cast to a half type gives it float32.
  bool is_constant = false;
  NDArray constant_value;  ///< What a constant was made with.

  std::vector<Context> contexts;  ///< Set once it is initialized or deferred.
  std::vector<NDArray> copies;    ///< One for each context, once it is initialized.
  init::Initializer deferred_initializer;

  bool is_deferred() const { return !contexts.empty() && copies.empty(); }
  bool shape_is_known() const;
  std::string shape_text() const { return rank_is_known ? to_string(shape) : "None"; }
  GradReq effective_grad_req() const { return differentiable && is_floating(dtype) ? grad_req : GradReq::null; }

  /// `shape` with its unknown extents taken from `other`, or nothing if the two disagree.
  std::optional<Shape> merged_shape(const Shape& other) const;
  /// Takes the merged shape, or throws, and finishes a deferred initialization if it can.
  void refine_shape(const Shape& other);

  void initialize(const init::Initializer& chosen, const Contexts& requested, bool force_reinit);
  void move_to(const Contexts& requested);
  void cast_to(DType wanted);
  /// Makes new copies of `values`, with new gradients, on `contexts`.
  void adopt(const NDArray& values);
  /// The same, but `first` itself, which is dense and new, becomes the first copy.
  void take(const NDArray& first);

  /// Throws, with the remedy, unless it has values.
  void require_values() const;
  NDArray mean_of_copies() const;

 private:
  void draw_values(const init::Initializer& initializer);
};

using Snapshot = std::shared_ptr<const ParameterImpl>;

/// What the handles to one parameter share.
struct ParameterCell {
  static ParameterCell& of(const Parameter& parameter) { return *parameter.cell_; }

  const std::string name;
  // Only for the functions below, which lock them.
  Snapshot state;
  std::thread::id last_writer = {};
};

NDRT_API Snapshot snapshot_of(const Parameter& parameter);
/// Replaces the state, and cannot fail.
NDRT_API void commit(const Parameter& parameter, Snapshot state);
/// As `commit`, but returns false if another thread has changed the parameter since `before`.
bool commit_unless_overtaken(const Parameter& parameter, const Snapshot& before, Snapshot state);

/// The distinct contexts of `requested` in order, or the current one if there are none.
std::vector<Context> resolve(const Contexts& requested);

template <class Change>
Snapshot changed_copy(const Snapshot& state, const Change& change) {
  auto copy = std::make_shared<ParameterImpl>(*state);
  change(*copy);
  return copy;
}

/// Applies `change` to each parameter, or to none if it throws for one.
template <class Parameters, class Change>
void change_all(const Parameters& all, const Change& change) {
  // A copy, since a user's initializer may add to the dict.
  const std::vector<Parameter> parameters(all.begin(), all.end());
  std::vector<Snapshot> changed;
  changed.reserve(parameters.size());
  for (const Parameter& parameter : parameters) changed.push_back(changed_copy(snapshot_of(parameter), change));
  for (std::size_t i = 0; i < parameters.size(); ++i) commit(parameters[i], std::move(changed[i]));
}

/// Retries if another thread commits first, so threads that race to end a deferred initialization all get the same
/// values. No lock is held over `change`, since an initializer may wait for Python's.
template <class Change>
void change_one(const Parameter& parameter, const Change& change) {
  while (true) {
    const Snapshot before = snapshot_of(parameter);
    if (commit_unless_overtaken(parameter, before, changed_copy(before, change))) return;
  }
}

/// How a dict finds the parameters of others.
struct Sharing {
  /// In the dict, or else in those that it shares, and so on.
  NDRT_API static std::optional<Parameter> find(const ParameterDict& dict, std::string_view full_name);
  /// An empty dict, with the prefix of `first`, that shares both.
  static ParameterDict of_both(const ParameterDict& first, const ParameterDict& second);
};

}  // namespace ndrt::detail
