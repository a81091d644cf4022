#include <ndrt/graph/model.h>
#include <ndrt/ops/autograd.h>

#include <list>

#include "graph/model/plan.h"
#include "graph/model/source.h"
#include "ops/internal/promotion.h"
#include "ops/internal/tracer.h"
#include "runtime/internal/fail.h"

namespace ndrt {
namespace {

using detail::fail;
using detail::plan::Plan;

// The plans that were used last are kept. The very last is, whatever it holds.
constexpr std::size_t kMostPlans = 64;
constexpr double kMostHeldBytes = 2.0 * (1 << 30);

void check_options(const ModelOptions& options) {
  detail::refuse_while_tracing("make a model");
  if (options.dtype && detail::widened(*options.dtype) != DType::float32)
    fail(ErrorKind::type, "model: expected a dtype of float32, float16 or bfloat16, got {}", *options.dtype);
  if (options.memory_limit <= 0)
    fail(ErrorKind::value, "model: expected a memory_limit above 0, got {}", options.memory_limit);
}

template <class Entries>
std::vector<std::string> names_of(const Entries& entries) {
  std::vector<std::string> names;
  for (const auto& entry : entries) names.push_back(entry.name);
  return names;
}

}  // namespace

struct Model::Impl {
  Impl(detail::Source from, ModelOptions given) : source(std::move(from)), options(std::move(given)) {
    options.context = source.context;
  }

  /// Placeholders for what the inputs become.
  std::vector<NDArray> admitted_like(Arrays inputs) const {
    std::vector<NDArray> likes;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      likes.push_back(
          placeholder(inputs[i].shape(), source.context_of_input(i), source.dtype_of_input(i, inputs[i].dtype())));
    }
    return likes;
  }

  /// Placeholders for the inputs as they are given, on the contexts where they are used.
  std::vector<NDArray> given_like(const NamedArrays& inputs) const {
    std::vector<NDArray> likes = source.order(inputs);
    for (std::size_t i = 0; i < likes.size(); ++i)
      likes[i] = placeholder(likes[i].shape(), source.context_of_input(i), likes[i].dtype());
    return likes;
  }

  /// The graph, and for each of its values the name of the node that gave it.
  std::pair<Graph, std::vector<std::string_view>> trace(Arrays inputs, bool for_plan = false) const {
    std::unordered_map<const detail::ArrayImpl*, std::string_view> name_of;
    const auto note = [&](const NDArray& result, std::string_view name) {
      name_of.try_emplace(&detail::ArrayImpl::of(result), name);
    };
    Graph graph = Graph::trace([&](Arrays likes) { return source.evaluate(likes, for_plan, note); }, inputs);
    std::vector<std::string_view> names;
    for (const Graph::Value& value : graph.values()) names.push_back(name_of[&detail::ArrayImpl::of(value.like)]);
    return {std::move(graph), std::move(names)};
  }

  std::shared_ptr<Plan> make_plan(Arrays inputs) {
    // The constants would be computed by the caller's graph, and not now.
    detail::DeviceCall(options.context).refuse_in_capture("plan a model for new shapes");
    const auto [graph, names] = trace(admitted_like(inputs), true);
    try {
      return std::make_shared<Plan>(graph, names, options, cache);
    } catch (const Error& error) {
      fail(error.kind(), "model: {}", error.what());
    }
  }

  /// Gives the plan that is kept for `key`, or else keeps `made`, unless that is null.
  std::shared_ptr<Plan> find_or_keep(const std::vector<std::int64_t>& key, const std::shared_ptr<Plan>& made) {
    std::list<Kept> dropped;  // Destroyed after the lock.
    const detail::ReentrantGuard guard(detail::plan::model_lock());
    const auto found = std::ranges::find(plans, key, &Kept::key);
    if (found != plans.end()) {
      plans.splice(plans.begin(), plans, found);
    } else if (made != nullptr) {
      plans.push_front({key, made});
    } else {
      return nullptr;
    }
    double bytes = 0;
    auto end = std::next(plans.begin());
    for (std::size_t count = 1; end != plans.end() && count < kMostPlans; ++count, ++end) {
      bytes += end->plan->held_bytes();
      if (bytes > kMostHeldBytes) break;
    }
    dropped.splice(dropped.end(), plans, end, plans.end());
    return plans.front().plan;
  }

  /// No lock is held while a plan is made, so calls with known shapes go on.
  std::shared_ptr<Plan> plan_for(Arrays inputs) {
    std::vector<std::int64_t> key;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Shape& shape = inputs[i].shape();
      key.insert(key.end(),
                 {static_cast<std::int64_t>(source.dtype_of_input(i, inputs[i].dtype())), std::ssize(shape)});
      key.insert(key.end(), shape.begin(), shape.end());
    }
    const std::shared_ptr<Plan> kept = find_or_keep(key, nullptr);
    return kept != nullptr ? kept : find_or_keep(key, make_plan(inputs));
  }

  struct Kept {
    std::vector<std::int64_t> key;
    std::shared_ptr<Plan> plan;
  };

  const detail::Source source;
  ModelOptions options;
  detail::plan::Cache cache;
  std::list<Kept> plans;  ///< The latest first. It needs model_lock().
};

Model::Model(const Symbol& symbol, const NamedArrays& parameters, const ModelOptions& options) {
  check_options(options);
  const auto load = [&](std::size_t i) {
    const NDArray& array = parameters[i].array;
    if (array.defined()) detail::check_has_values(array);
    return array.defined() ? array.detach().copyto(options.context) : array;
  };
  const PlaceholderScope computes(false);
  impl_ = std::make_shared<Impl>(detail::Source(symbol, names_of(parameters), load, options), options);
}

Model::Model(const Symbol& symbol, const ArrayFile& parameters, const ModelOptions& options) {
  check_options(options);
  const auto load = [&](std::size_t i) { return parameters.load(i, options.context); };
  impl_ = std::make_shared<Impl>(detail::Source(symbol, names_of(parameters.entries()), load, options), options);
}

Model::Model(const Graph& graph, const std::vector<std::string>& input_names, const NamedArrays& names,
             const ModelOptions& options) {
  check_options(options);
  if (!options.outputs.empty() || !options.inputs.empty())
    fail(ErrorKind::value, "model: a trace has no named values to choose `outputs` or `inputs` from");
  const PlaceholderScope computes(false);
  impl_ = std::make_shared<Impl>(detail::Source(graph, input_names, names, options), options);
}

Model Model::load(const std::filesystem::path& symbol, const std::filesystem::path& parameters,
                  const ModelOptions& options) {
  const Symbol read = Symbol::load(symbol);
  return {read, ArrayFile(parameters), options};
}

Model Model::from_memory(std::string_view symbol, std::span<const std::byte> parameters,
                         const ModelOptions& options) {
  const Symbol read = Symbol::parse(symbol);
  // The bytes outlast the file, so any owner will do, and spares a copy.
  return {read, ArrayFile(parameters, file_limits(), std::make_shared<bool>()), options};
}

Model Model::trace(const Graph::Function& function, const NamedArrays& inputs, const ModelOptions& options) {
  std::vector<NDArray> examples;
  for (const NamedArray& input : inputs) examples.push_back(input.array);
  const autograd::Pause inference;
  return {Graph::trace(function, examples), names_of(inputs), {}, options};
}

const std::vector<std::string>& Model::input_names() const { return impl_->source.input_names; }
const std::vector<std::string>& Model::output_names() const { return impl_->source.output_names; }
Context Model::context() const { return impl_->source.context; }
const NamedArrays& Model::parameters() const { return impl_->source.parameters.plain(); }
std::optional<DType> Model::dtype() const { return impl_->options.dtype; }

std::vector<DType> Model::input_dtypes() const {
  std::vector<DType> dtypes;
  for (std::size_t i = 0; i < input_names().size(); ++i)
    dtypes.push_back(impl_->source.dtype_of_input(i, DType::float32));
  return dtypes;
}

std::vector<NDArray> Model::operator()(const NamedArrays& inputs) const {
  const autograd::Pause inference;
  std::vector<NDArray> arrays = impl_->source.order(inputs);
  if (detail::run_mode().gives_placeholders || std::ranges::any_of(arrays, is_placeholder)) {
    // In a trace, the model's ops become that graph's. A result must not be an input or a parameter there either.
    std::optional<PlaceholderScope> dry;
    if (!detail::run_mode().gives_placeholders) dry.emplace();
    std::vector<NDArray> outputs = impl_->source.evaluate(arrays, detail::run_mode().tracer == nullptr);
    for (NDArray& output : outputs) output = output.copy();
    return outputs;
  }
  const std::shared_ptr<Plan> plan = impl_->plan_for(arrays);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    arrays[i] = arrays[i].detach();
    const DType dtype = impl_->source.dtype_of_input(i, arrays[i].dtype());
    if (!detail::needs_checked_cast(arrays[i].dtype(), dtype)) continue;
    try {
      arrays[i] = detail::checked_cast(arrays[i], dtype);
    } catch (const Error& error) {
      fail(error.kind(), "model: the input {:?} is computed in {}: {}", input_names()[i], dtype, error.what());
    }
  }
  return (*plan)(arrays);
}

Graph Model::graph(const NamedArrays& inputs) const {
  const autograd::Pause inference;
  return impl_->trace(impl_->given_like(inputs)).first;
}

std::vector<std::string> Model::value_names(const NamedArrays& inputs) const {
  const autograd::Pause inference;
  const std::vector<std::string_view> names = impl_->trace(impl_->given_like(inputs)).second;
  return {names.begin(), names.end()};
}

std::string Model::describe_plan(const NamedArrays& inputs) const {
  const autograd::Pause inference;
  const PlaceholderScope computes(false);
  return impl_->plan_for(impl_->source.order(inputs))->describe();
}

ExportedModel Model::exported() const { return impl_->source.exported(); }

void Model::save(const std::filesystem::path& symbol, const std::filesystem::path& parameters) const {
  const ExportedModel model = exported();
  ndrt::save(parameters, model.parameters, {.format = FileFormat::mxnet});
  model.symbol.save(symbol);
}

}  // namespace ndrt
