#pragma once

// A network that is ready for inference. docs/models.md gives the rules.

#include <ndrt/graph/symbol.h>

namespace ndrt {

struct ModelOptions {
  Context context = Context::current();
  /// By MXNet's names, such as "fc1_output", inner ones too. By default they are the heads.
  std::vector<std::string> outputs = {};
  /// What float32 is computed in, such as float16. Inputs and outputs keep their dtypes.
  std::optional<DType> dtype = {};
};

/// A shared handle. Any thread may call it, and its results are the caller's to keep.
class NDRT_API Model {
 public:
  static Model load(const std::filesystem::path& symbol, const std::filesystem::path& parameters,
                    const ModelOptions& options = {});
  /// From the contents of those two files.
  static Model from_memory(std::string_view symbol, std::span<const std::byte> parameters,
                           const ModelOptions& options = {});
  /// The parameters' names may start with "arg:" or "aux:". The symbol's other variables are the inputs.
  Model(const Symbol& symbol, const NamedArrays& parameters, const ModelOptions& options = {});
  /// Traces `function` on placeholders like `inputs`. It runs on their context, with the values that the arrays it
  /// captured have now.
  static Model trace(const Graph::Function& function, const NamedArrays& inputs, const ModelOptions& options = {});

  const std::vector<std::string>& input_names() const;
  const std::vector<std::string>& output_names() const;
  Context context() const;

  /// The inputs may be on any context. Given placeholders, it checks their shapes and gives placeholders.
  std::vector<NDArray> operator()(const NamedArrays& inputs) const;

  /// Its ops for inputs like these, before they are optimised. The graph's inputs are in the order of `input_names`.
  Graph graph(const NamedArrays& inputs) const;

  /// What `save` writes.
  ExportedModel exported() const;
  /// Writes the two files, which MXNet 1.9.1 runs.
  void save(const std::filesystem::path& symbol, const std::filesystem::path& parameters) const;

 private:
  struct Impl;

  explicit Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace ndrt
