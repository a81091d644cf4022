#pragma once

// An input size of 0 is taken from the first input. A weight with no initializer of its own takes the one given to
// `initialize`. A dtype that is not set is float32, or that of the parameters which the block shares.

#include <ndrt/gluon/block.h>
#include <ndrt/ops/layers.h>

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

 private:
  /// The next position, or the first number after it that no child has as its name.
  std::string next_name() const;
};

class NDRT_API Activation : public LayerBlock {
 public:
  /// "relu", "sigmoid", "tanh", "softrelu" or "softsign".
  explicit Activation(const std::string& activation, const BlockOptions& block = {});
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

/// Keeps the first axis and joins the rest.
class NDRT_API Flatten : public LayerBlock {
 public:
  explicit Flatten(const BlockOptions& block = {});
};

}  // namespace ndrt::gluon::nn
