#pragma once

#include <ndrt/params/initializer.h>

namespace ndrt {

namespace detail {
struct ParameterCell;
}

/// One context or several. None stands for the current one.
class Contexts : public std::vector<Context> {
 public:
  using vector::vector;
  Contexts(Context context) : vector{context} {}
  Contexts(std::vector<Context> contexts) : vector(std::move(contexts)) {}
};

/// What is left unset takes Gluon's default in a new parameter, and is not compared with an existing one.
struct ParameterOptions {
  std::optional<DType> dtype = std::nullopt;       ///< float32.
  std::optional<GradReq> grad_req = std::nullopt;  ///< write.
  init::Initializer init = {};                     ///< Wins over the dict's initializer.
  std::optional<double> lr_mult = std::nullopt;    ///< 1.
  std::optional<double> wd_mult = std::nullopt;    ///< 1.
  /// false. If true, `initialize` may come before the shape is known.
  std::optional<bool> allow_deferred_init = std::nullopt;
  /// true. If false, grad_req stays null, as it does for a dtype that is not floating.
  std::optional<bool> differentiable = std::nullopt;
};

struct InitializeOptions {
  /// Without it, an initialized parameter warns and stays as it is.
  bool force_reinit = false;
};

/// A shared handle to a named array, with a copy and a gradient on each of its contexts.
class NDRT_API Parameter {
 public:
  /// An extent of 0 is unknown.
  Parameter(std::string name, const Shape& shape, const ParameterOptions& options = {});
  /// Even the number of axes is unknown.
  explicit Parameter(std::string name, std::nullopt_t shape = std::nullopt, const ParameterOptions& options = {});
  /// One that takes its shape, dtype and values from `value`, and has no gradient. It still needs `initialize`.
  static Parameter constant(std::string name, const NDArray& value);

  // Declared so that there is no move, which would leave a handle to nothing.
  Parameter(const Parameter&) = default;
  Parameter& operator=(const Parameter&) = default;
  ~Parameter() = default;

  const std::string& name() const;
  /// Empty if the number of axes is unknown.
  Shape shape() const;
  bool has_known_rank() const;
  DType dtype() const;
  GradReq grad_req() const;
  double lr_mult() const;
  double wd_mult() const;
  /// Whether it has values. A deferred parameter does not yet.
  bool is_initialized() const;

  /// Fills in unknown extents. A deferred parameter is initialized once all are known.
  void set_shape(const Shape& shape) const;
  void set_grad_req(GradReq grad_req) const;
  /// Its own initializer, for the next `initialize`.
  void set_init(const init::Initializer& initializer) const;
  void set_lr_mult(double factor) const;
  void set_wd_mult(double factor) const;

  /// Uses `initializer`, else the parameter's own, else Uniform(0.07). The values are drawn once, on the first
  /// context, and copied to the others.
  void initialize(const init::Initializer& initializer = {}, const Contexts& contexts = {},
                  const InitializeOptions& options = {}) const;

  /// The only copy if there is one, else the current context's.
  NDArray data() const;
  NDArray data(Context context) const;
  NDArray grad() const;
  NDArray grad(Context context) const;
  std::vector<NDArray> list_data() const;
  std::vector<NDArray> list_grad() const;
  std::vector<Context> list_ctx() const;

  /// Writes into every copy. It also gives a deferred parameter its shape and values.
  void set_data(const NDArray& values) const;
  void zero_grad() const;
  /// Moves the mean of the copies to other contexts, with new gradients.
  void reset_ctx(const Contexts& contexts) const;
  /// Gives it another dtype, in new arrays with new gradients.
  void cast(DType dtype) const;

  /// Whether both are handles to one parameter.
  friend bool operator==(const Parameter&, const Parameter&) = default;

 private:
  friend struct detail::ParameterCell;

  std::shared_ptr<detail::ParameterCell> cell_;
};

/// "Parameter NAME (shape=(2, 3), dtype=float32)". It reads no values, waits for nothing, and never throws.
NDRT_API std::string to_string(const Parameter& parameter);
NDRT_API std::ostream& operator<<(std::ostream& out, const Parameter& parameter);

}  // namespace ndrt
