#include "graph/model/plan.h"

#include "graph/model/run.h"
#include "graph/passes/passes.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/settings.h"

namespace ndrt::detail::plan {
namespace {

Program optimise(Program program, const ModelOptions& options, Cache& cache) {
  simplify(program);
  prune(program);
  mark_constants(program);
  check_memory(program, options.memory_limit);
  fuse(program);
  if (options.dtype && widened(*options.dtype) != *options.dtype) lower_precision(program, *options.dtype);
  fold_constants(program, cache);
  choose_layouts(program);
  join_in_place(program);
  share_buffers(program);
  return program;
}

/// A graph would not repeat the host's work, and would lose a write to state that is not its own.
bool can_replay(const Program& program, Context context) {
  return context.is_gpu() && !settings().debug && std::ranges::all_of(program.values, [&](const Value& value) {
           return value.is_constant || (value.context == context && !(value.is_written && value.array.defined()));
         });
}

}  // namespace

Plan::Plan(const Graph& graph, const std::vector<std::string_view>& names, const ModelOptions& options,
           Cache& cache)
    : program_(optimise(read_graph(graph, names), options, cache)),
      context_(options.context),
      replays_graphs_(options.cuda_graphs && can_replay(program_, context_)) {}

double Plan::held_bytes() const { return program_.folded_bytes + graphs_ * program_.peak_bytes; }

std::vector<NDArray> Plan::run_steps(Arrays inputs) const {
  std::vector<NDArray> outputs = run(program_, inputs);
  std::ranges::for_each(outputs, make_own);
  return outputs;
}

Plan::Replay& Plan::replay_for(const cuda::Stream& stream) {
  for (Replay& replay : replays_) {
    const cuda::Stream* owner = nullptr;
    if (replay.stream.compare_exchange_strong(owner, &stream) || owner == &stream) return replay;
  }
  return replays_[reinterpret_cast<std::uintptr_t>(&stream) / 64 % replays_.size()];
}

void Plan::capture(Replay& replay) {
  // They are new, so that no bad value of this call comes to lie behind the graph's results for good.
  std::vector<NDArray> inputs;
  for (const ValueId id : program_.inputs) inputs.push_back(allocate(program_.values[id]));
  std::vector<NDArray> outputs;
  replay.graph = capture_graph(context_, [&] { outputs = run(program_, inputs); });
  if (replay.graph == nullptr) {
    replays_graphs_ = false;
    return;
  }
  replay.inputs = std::move(inputs);
  replay.outputs = std::move(outputs);
  ++graphs_;
}

std::vector<NDArray> Plan::operator()(Arrays inputs) {
  if (!replays_graphs_) return run_steps(inputs);
  const DeviceCall call(context_);
  if (call.capture() != nullptr) return run_steps(inputs);
  Replay& replay = replay_for(call.stream());
  const std::lock_guard lock(replay.mutex);
  // The first call warms the kernels up, and a shape that comes only once costs no graph.
  if (!replay.turn.defined()) {
    std::vector<NDArray> outputs = run_steps(inputs);
    replay.turn = ArrayImpl::allocate(call, {}, DType::uint8);
    return outputs;
  }
  if (replay.graph == nullptr) capture(replay);
  if (replay.graph == nullptr) return run_steps(inputs);

  call.writes(storage_of(replay.turn));
  for (std::size_t i = 0; i < inputs.size(); ++i) convert_into(inputs[i], replay.inputs[i]);
  for (const NDArray& output : replay.outputs) {
    if (output.defined() && storage_of(output).is_written_by_graph) call.writes(storage_of(output));
  }
  replay.graph->launch(call);
  std::vector<NDArray> doubtful;
  std::ranges::copy_if(replay.inputs, std::back_inserter(doubtful), may_be_spoiled);
  std::vector<NDArray> outputs = replay.outputs;
  for (NDArray& output : outputs) {
    if (!output.defined()) continue;
    output = output.copy();
    for (const NDArray& input : doubtful) inherit_checks(output, input);
  }
  return outputs;
}

std::string Plan::describe() const {
  std::string text;
  const auto names_of = [](const std::vector<ValueId>& ids) {
    std::vector<std::string> names;
    for (const ValueId id : ids) names.push_back(id == kNone ? "None" : fmt::format("%{}", id));
    return fmt::to_string(fmt::join(names, ", "));
  };
  for (const Step& step : program_.steps) {
    const char* kernel = step.op != nullptr                   ? step.op->name
                         : step.fused == nullptr              ? "joined"
                         : step.fused->convolution != nullptr ? "fused_convolution"
                                                              : "scale_channels";
    text += fmt::format("{} = {}({})", names_of(step.outputs), kernel, names_of(step.inputs));
    if (!step.outputs.empty()) {
      const Value& out = program_.values[step.outputs[0]];
      text += fmt::format(": {} {}{}", out.dtype, out.shape, out.channels_last ? " channels-last" : "");
    }
    text += step.name.empty() ? "\n" : fmt::format(" for {:?}\n", step.name);
  }
  return text + fmt::format("return {}{}", names_of(program_.outputs), graphs_ > 0 ? " from a CUDA graph" : "");
}

}  // namespace ndrt::detail::plan
