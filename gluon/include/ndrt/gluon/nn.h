#pragma once

// An input size of 0 is taken from the first input. A weight with no initializer of its own takes the one given to
// `initialize`. A dtype that is not set is float32, or that of the parameters which the block shares.

#include <ndrt/gluon/block.h>
#include <ndrt/gluon/conv_layers.h>
#include <ndrt/ops/layers.h>

#include <functional>

namespace ndrt::gluon::nn {

/// Runs its children one after another.
class NDRT_API Sequential : public Block {
 public:
  explicit Sequential(const BlockOptions& block = {}) : Block("Sequential", block) {}

  /// Each is a block, or a shared_ptr to one: see register_child.
  template <class... Blocks>
  void add(const Blocks&... blocks) const {
    (register_child(next_name(), blocks), ...);
  }

  std::size_t size() const { return children().size(); }
  const Block& operator[](std::size_t position) const;

  NDArray forward(const NDArray& x) const override;

 protected:
  Sequential(std::string type_name, const BlockOptions& block) : Block(std::move(type_name), block) {}

 private:
  /// The next position, or the first number after it that no child has as its name.
  std::string next_name() const;
};

/// Gives its input to each of its children, and joins their results along `axis`.
class NDRT_API Concurrent : public Sequential {
 public:
  explicit Concurrent(std::int64_t axis = -1, const BlockOptions& block = {})
      : Sequential("Concurrent", block), axis_(axis) {}

  NDArray forward(const NDArray& x) const override;

 private:
  std::int64_t axis_;
};

/// A function as a block.
class NDRT_API Lambda : public Block {
 public:
  explicit Lambda(std::function<NDArray(const NDArray&)> function, const BlockOptions& block = {})
      : Block("Lambda", block), function_(std::move(function)) {}

  NDArray forward(const NDArray& x) const override { return function_(x); }

 private:
  std::function<NDArray(const NDArray&)> function_;
};

/// Returns its input.
struct NDRT_API Identity : Block {
  explicit Identity(const BlockOptions& block = {}) : Block("Identity", block) {}

  NDArray forward(const NDArray& x) const override { return x; }
};

class NDRT_API Activation : public LayerBlock {
 public:
  /// "relu", "sigmoid", "tanh", "softrelu" or "softsign".
  explicit Activation(const std::string& activation, const BlockOptions& block = {});
};

/// `alpha` is the slope below 0.
struct NDRT_API LeakyReLU : LayerBlock {
  explicit LeakyReLU(double alpha, const BlockOptions& block = {});
};

struct PReLUOptions {
  init::Initializer alpha_initializer = init::Constant(0.25);
  std::int64_t in_channels = 1;  ///< 1 for a single slope, or the extent of axis 1.
};

/// A LeakyReLU whose slopes are trained.
struct NDRT_API PReLU : LayerBlock {
  explicit PReLU(const PReLUOptions& options = {}, const BlockOptions& block = {});

  Parameter alpha() const { return parameter(0); }
};

/// Below 0, alpha * (exp(x) - 1).
struct NDRT_API ELU : LayerBlock {
  explicit ELU(double alpha = 1, const BlockOptions& block = {});
};

struct NDRT_API SELU : LayerBlock {
  explicit SELU(const BlockOptions& block = {});
};

struct NDRT_API GELU : LayerBlock {
  explicit GELU(const BlockOptions& block = {});
};

/// x * sigmoid(beta * x).
struct NDRT_API Swish : LayerBlock {
  explicit Swish(double beta = 1, const BlockOptions& block = {});
};

struct DenseOptions {
  std::string activation = {};  ///< None if it is empty.
  bool use_bias = true;
  bool flatten = true;  ///< Joins all axes after the first. Otherwise it acts on the last axis alone.
  std::optional<DType> dtype = std::nullopt;
  init::Initializer weight_initializer = {};
  init::Initializer bias_initializer = init::Zero();
  std::int64_t in_units = 0;
};

class NDRT_API Dense : public LayerBlock {
 public:
  explicit Dense(std::int64_t units, const DenseOptions& options = {}, const BlockOptions& block = {});

  /// (units, in_units).
  Parameter weight() const { return parameter(0); }
  std::optional<Parameter> bias() const;
};

/// Acts only while autograd::is_training. One draw serves a whole line along each of `axes`.
class NDRT_API Dropout : public LayerBlock {
 public:
  explicit Dropout(double rate, const Axes& axes = {}, const BlockOptions& block = {});
};

struct EmbeddingOptions {
  std::optional<DType> dtype = std::nullopt;
  init::Initializer weight_initializer = {};
};

/// Turns indices into vectors. They may be on the host, and one outside the table is an error.
class NDRT_API Embedding : public LayerBlock {
 public:
  Embedding(std::int64_t input_dim, std::int64_t output_dim, const EmbeddingOptions& options = {},
            const BlockOptions& block = {});

  /// (input_dim, output_dim).
  Parameter weight() const { return parameter(0); }
};

struct LayerNormOptions {
  std::int64_t axis = -1;
  double epsilon = 1e-5;
  bool center = true;  ///< Without it, beta is not trained.
  bool scale = true;   ///< Without it, gamma is not trained.
  init::Initializer beta_initializer = init::Zero();
  init::Initializer gamma_initializer = init::One();
  std::int64_t in_channels = 0;
};

class NDRT_API LayerNorm : public LayerBlock {
 public:
  explicit LayerNorm(const LayerNormOptions& options = {}, const BlockOptions& block = {});

  Parameter gamma() const { return parameter(0); }
  Parameter beta() const { return parameter(1); }
};

struct InstanceNormOptions {
  std::int64_t axis = 1;  ///< That of the channels.
  double epsilon = 1e-5;
  bool center = true;  ///< Without it, beta is not trained.
  bool scale = false;  ///< Without it, gamma is not trained.
  init::Initializer beta_initializer = init::Zero();
  init::Initializer gamma_initializer = init::One();
  std::int64_t in_channels = 0;
};

class NDRT_API InstanceNorm : public LayerBlock {
 public:
  explicit InstanceNorm(const InstanceNormOptions& options = {}, const BlockOptions& block = {});

  Parameter gamma() const { return parameter(0); }
  Parameter beta() const { return parameter(1); }
};

struct GroupNormOptions {
  double epsilon = 1e-5;
  bool center = true;  ///< Without it, beta is not trained.
  bool scale = true;   ///< Without it, gamma is not trained.
  init::Initializer beta_initializer = init::Zero();
  init::Initializer gamma_initializer = init::One();
};

/// Gamma and beta have an entry for each group.
class NDRT_API GroupNorm : public LayerBlock {
 public:
  explicit GroupNorm(std::int64_t num_groups = 1, const GroupNormOptions& options = {},
                     const BlockOptions& block = {});

  Parameter gamma() const { return parameter(0); }
  Parameter beta() const { return parameter(1); }
};

struct BatchNormOptions {
  std::int64_t axis = 1;  ///< That of the channels.
  double momentum = 0.9;  ///< The share of a running statistic that an update keeps.
  double epsilon = 1e-5;
  bool center = true;             ///< Without it, beta is not trained.
  bool scale = true;              ///< Without it, gamma counts as 1 and is not trained.
  bool use_global_stats = false;  ///< Behaves in training as in inference.
  init::Initializer beta_initializer = init::Zero();
  init::Initializer gamma_initializer = init::One();
  init::Initializer running_mean_initializer = init::Zero();
  init::Initializer running_variance_initializer = init::One();
  std::int64_t in_channels = 0;
};

/// Uses the batch's statistics while autograd::is_training. A cast to a half type leaves its parameters float32.
class NDRT_API BatchNorm : public LayerBlock {
 public:
  explicit BatchNorm(const BatchNormOptions& options = {}, const BlockOptions& block = {})
      : BatchNorm(false, options, block) {}

  Parameter gamma() const { return parameter(0); }
  Parameter beta() const { return parameter(1); }
  Parameter running_mean() const { return parameter(2); }
  Parameter running_var() const { return parameter(3); }

 protected:
  BatchNorm(bool rectifies, const BatchNormOptions& options, const BlockOptions& block);
};

struct BatchNormReLU : BatchNorm {
  explicit BatchNormReLU(const BatchNormOptions& options = {}, const BlockOptions& block = {})
      : BatchNorm(true, options, block) {}
};

/// Keeps the first axis and joins the rest.
class NDRT_API Flatten : public LayerBlock {
 public:
  explicit Flatten(const BlockOptions& block = {});
};

}  // namespace ndrt::gluon::nn
