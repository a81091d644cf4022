#pragma once

#include <ndrt/params/parameter.h>

namespace ndrt::inline v1::detail {

/// A parameter's state. A change is made to a copy, which is moved back only if nothing has thrown: that is
/// how a call on a whole dict can change all of its parameters or none.
struct ParameterImpl {
  static ParameterImpl& of(const Parameter& parameter) { return *parameter.impl_; }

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
  bool is_constant = false;

  std::vector<Context> contexts;  ///< Set once it is initialized or deferred.
  std::vector<NDArray> copies;    ///< One for each context, once it is initialized.
  init::Initializer deferred_initializer;

  bool is_deferred() const { return !contexts.empty() && copies.empty(); }
  bool shape_is_known() const;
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

  /// Throws, with the remedy, unless it has values.
  void require_values() const;
  NDArray mean_of_copies() const;

 private:
  void draw_values(const init::Initializer& initializer);
  void spread(const NDArray& first);
};

/// The distinct contexts of `requested` in order, or the current one if there are none.
std::vector<Context> resolve(const Contexts& requested);

/// Applies `change` to each parameter, or to none if it throws for one.
template <class Parameters, class Change>
void change_all(const Parameters& all, const Change& change) {
  // A copy, since a user's initializer may add to the dict.
  const std::vector<Parameter> parameters(all.begin(), all.end());
  std::vector<ParameterImpl> changed;
  for (const Parameter& parameter : parameters) change(changed.emplace_back(ParameterImpl::of(parameter)));
  auto next = changed.begin();
  for (const Parameter& parameter : parameters) ParameterImpl::of(parameter) = std::move(*next++);
}

template <class Change>
void change_one(const Parameter& parameter, const Change& change) {
  change_all(std::initializer_list<Parameter>{parameter}, change);
}

}  // namespace ndrt::inline v1::detail
