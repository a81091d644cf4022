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
  /// Variables that are inputs, even if they are used as weights or a parameter has their name.
  std::vector<std::string> inputs = {};
  /// The most bytes that one call may need for its inputs, results and folded constants.
  std::int64_t memory_limit = std::int64_t{32} << 30;
  bool cuda_graphs = true;
};

/// A shared handle. Any thread may call it, and its results are the caller's to keep.
class NDRT_API Model {
 public:
  static Model load(const std::filesystem::path& symbol, const std::filesystem::path& parameters,
                    const ModelOptions& options = {});
  /// From the contents of those two files.
  static Model from_memory(std::string_view symbol, std::span<const std::byte> parameters,
                           const ModelOptions& options = {});
  /// The parameters' names may start with "arg:" or "aux:". The symbol's other variables are the inputs. It copies
  /// the parameters that it needs.
  Model(const Symbol& symbol, const NamedArrays& parameters, const ModelOptions& options = {});
  Model(const Symbol& symbol, const ArrayFile& parameters, const ModelOptions& options = {});
  /// Traces `function` on placeholders like `inputs`. It runs on their context, with the values that the arrays it
  /// captured have now.
  static Model trace(const Graph::Function& function, const NamedArrays& inputs, const ModelOptions& options = {});
  /// The same from a trace. `names` names the arrays that it captured.
  Model(const Graph& graph, const std::vector<std::string>& input_names, const NamedArrays& names = {},
        const ModelOptions& options = {});

  const std::vector<std::string>& input_names() const;
  const std::vector<std::string>& output_names() const;
  Context context() const;
  /// What each input is converted to, or float32 if it may have any dtype.
  std::vector<DType> input_dtypes() const;
  /// As in its options.
  std::optional<DType> dtype() const;
  /// The arrays that `graph` captures, which must not be written to.
  const NamedArrays& parameters() const;

  /// The inputs may be on any context. Given placeholders, it checks their shapes and gives placeholders.
  std::vector<NDArray> operator()(const NamedArrays& inputs) const;

  /// Its ops for inputs like these, before they are optimised. The graph's inputs are in the order of
  /// `input_names`.
  Graph graph(const NamedArrays& inputs) const;
  /// For each value of that graph, the name of the symbol's node that gave it, or an empty one.
  std::vector<std::string> value_names(const NamedArrays& inputs) const;
  /// The steps that it takes for inputs like these, a line for each, for people to read.
  std::string describe_plan(const NamedArrays& inputs) const;

  /// What `save` writes.
  ExportedModel exported() const;
  /// Writes the two files, which MXNet 1.9.1 runs.
  void save(const std::filesystem::path& symbol, const std::filesystem::path& parameters) const;

 private:
  struct Impl;

  std::shared_ptr<Impl> impl_;
};

}  // namespace ndrt
