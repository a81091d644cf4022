// Layers, and the ops that end a training graph.

#include <ndrt/ops/indexing.h>
#include <ndrt/ops/layers.h>
#include <ndrt/ops/reduce.h>
#include <ndrt/ops/softmax.h>

#include <limits>

#include "graph/symbol_json/rewrites/steps.h"

namespace ndrt::detail::symbol_json {
namespace {

/// In a model whose weights were cast to a half type, the file's casts and constants still give float32.
NDArray data_for(const NDArray& x, const NDArray& weight) {
  return x.dtype() == widened(weight.dtype()) ? with_dtype(x, weight.dtype()) : x;
}

NDArray weighted(const Call& call) {
  Results inputs = call.inputs;
  inputs[0] = data_for(call[0], call[1]);
  return call.pass_all(inputs)[0];
}

NDArray embed(const Call& call) {
  const Shape table{call.integer("input_dim"), call.integer("output_dim")};
  if (!is_known(table) || !fits(call[1], table)) fail(ErrorKind::value, "expected a weight of shape {}", table);
  return take(call[1], whole(call[0]), {.mode = IndexMode::clip});
}

/// In inference, rrelu has the mean of its slopes, and draws none for its second output.
Results leaky(const Call& call) {
  if (call.text("act_type") != "rrelu") return {call.pass()};
  const double slope = (call.real("lower_bound", 0.125) + call.real("upper_bound", 0.334)) / 2;
  return {leaky_relu(call[0], slope), zeros_like(call[0])};
}

NDArray drop(const Call& call) { return call.is_training || call.text("mode") == "always" ? call.pass() : call[0]; }

NDArray normalize_batch(const Call& call) {
  return call.pass(call.is_training ? Attrs() : Attrs{{"use_global_stats", true}});
}

/// Gamma and beta have an entry for each group. From MXNet 2 on, they have one for each channel.
NDArray normalize_groups(const Call& call) {
  const std::int64_t groups = call.integer("num_groups", 1);
  if (fits(call[1], {groups})) return call.pass();
  const NDArray unit = ones({groups}, call.context, call[1].dtype());
  return call.pass_all({call[0], unit, zeros_like(unit)})[0] * along(call[1], 1, call[0].ndim()) +
         along(call[2], 1, call[0].ndim());
}

Results recur(const Call& call) {
  constexpr std::int64_t kMostLayers = 4096;
  if (call.integer("num_layers") > kMostLayers)
    fail(ErrorKind::value, "it is over the limit of {} layers", kMostLayers);
  const std::size_t states = call.text("mode") == "lstm" ? 2 : 1;
  const std::size_t expected = 2 + states + (call.flag("use_sequence_length") ? 1 : 0);
  if (call.inputs.size() != expected)
    fail(ErrorKind::value, "expected {} inputs, got {}", expected, call.inputs.size());
  Results inputs{data_for(call[0], call[1]), call[1], {}, {}, call.optional(2 + states)};
  for (std::size_t i = 2; i < 2 + states; ++i) {
    if (!call[i].defined()) continue;
    inputs[i] = data_for(call[i], call[1]);
    if (call.is_open[i]) inputs[i] = inputs[i] * along(with_dtype(ones_along(call[0], 1), inputs[i].dtype()), 1, 3);
  }
  return call.pass_all(inputs, call.is_training ? Attrs() : Attrs{{"p", 0}});
}

std::int64_t count_states(const Attributes& attributes) {
  return !attributes.flag("state_outputs") ? 1 : attributes.text("mode") == "lstm" ? 3 : 2;
}

NDArray normalized(const Call& call, const NDArray& x) {
  const DType dtype = call.dtype("dtype", x.dtype());
  return with_dtype(call.pass_all({with_dtype(x, promote(dtype, x.dtype()))})[0], dtype);
}

/// The positions past a line's length take no part, and get 0.
NDArray masked_softmax(const Call& call) {
  if (!call.flag("use_length")) return normalized(call, call[0]);
  if (call.inputs.size() < 2) fail(ErrorKind::value, "use_length is set, but there are no lengths");
  const int axis = normalize_axis(call.integer("axis", -1), call[0].ndim());
  const NDArray lengths = call[0].ndim() == 1 ? call[1] : expand_dims(call[1], axis);
  const NDArray counts = along(positions(call[0], axis), axis, call[0].ndim()) < lengths;
  return where(counts, normalized(call, where(counts, call[0], -std::numeric_limits<double>::infinity())), 0);
}

NDArray softmax_activation(const Call& call) { return softmax(call[0], {call.text("mode") == "channel" ? 1 : -1}); }

/// Gives a label that is to be inferred the shape that MXNet gives it.
void complete_label(const Call& call, const Shape& shape) {
  if (call.optional(1).defined() && !is_known(shape_of(call[1]))) match_shape(call[1], shape);
}

NDArray softmax_output(const Call& call) {
  Shape shape = shape_of(call[0]);
  const bool is_per_position = call.flag("multi_output");
  if (shape.size() > 1) {
    const std::int64_t batch = shape[0];
    if (is_per_position) shape = {shape.begin() + 1, shape.end()};
    if (!is_per_position) shape = {shape.begin(), shape.end() - 1};
    shape[0] = batch;
    complete_label(call, shape);
  }
  if (is_per_position) return softmax(call[0], {1});
  if (call.flag("preserve_shape") || call[0].ndim() == 2) return softmax(call[0]);
  return reshape_like(softmax(flatten(call[0])), call[0]);
}

NDArray regression(const Call& call) {
  const Shape& shape = shape_of(call[0]);
  complete_label(call, shape.size() == 2 && shape[1] == 1 ? Shape{shape[0]} : shape);
  return call[0];
}

NDArray svm_output(const Call& call) {
  complete_label(call, {shape_of(call[0])[0]});
  return call[0];
}

NDArray ctc(const Call& call) {
  Results inputs = call.inputs;
  if (!call.flag("use_data_lengths")) inputs.insert(inputs.begin() + 2, NDArray());
  if (!inputs.back().defined()) inputs.pop_back();
  return call.pass_all(inputs)[0];
}

NDArray summed_cross_entropy(const Call& call) {
  return with_dtype(sum(cross_entropy(call[0], call[1])), call[0].dtype());
}

constexpr const char* kConvolution = "kernel stride dilate pad num_filter num_group no_bias layout";
constexpr const char* kBatchNorm = "eps momentum fix_gamma use_global_stats axis";
constexpr const char* kOneOutput = "output_mean_var=False";
constexpr const char* kSoftmax = "axis temperature";

constexpr Rewrite kRewrites[] = {
    {"FullyConnected", {2, 3}, "fully_connected", "num_hidden no_bias flatten", "", weighted},
    {"Convolution Convolution_v1", {2, 3}, "Convolution", kConvolution, "", weighted},
    {"Deconvolution",
     {2, 3},
     "Deconvolution",
     "kernel stride dilate pad adj target_shape num_filter num_group no_bias layout",
     "",
     weighted},
    {"Embedding _contrib_SparseEmbedding", {2}, "embedding", "", "input_dim! output_dim! dtype sparse_grad", embed},
    {"Activation", {1}, "activation", "act_type"},
    {"LeakyReLU",
     {1, 2},
     "LeakyReLU",
     "act_type slope",
     "act_type=leaky|prelu|rrelu|elu|selu|gelu lower_bound upper_bound",
     nullptr,
     leaky,
     "output mask",
     [](const Attributes& attributes) -> std::int64_t { return attributes.text("act_type") == "rrelu" ? 2 : 1; }},
    {"Dropout", {1}, "dropout", "p mode axes", "", drop},
    {.names = "RNN",
     .inputs = {3, 5},
     .op = "rnn",
     .passed = "state_size num_layers bidirectional mode p state_outputs use_sequence_length",
     .own = "projection_size=None lstm_state_clip_min=None lstm_state_clip_max=None lstm_state_clip_nan=False",
     .run_all = recur,
     .outputs = "output state_output statecell_output",
     .count = count_states},

    {"BatchNorm BatchNorm_v1 CuDNNBatchNorm",
     {5},
     "BatchNorm",
     kBatchNorm,
     "output_mean_var=False min_calib_range=None max_calib_range=None",
     normalize_batch},
    {"_contrib_SyncBatchNorm", {5}, "BatchNorm", kBatchNorm, "output_mean_var=False ndev key=*", normalize_batch},
    {"_contrib_BatchNormWithReLU",
     {5},
     "BatchNorm",
     kBatchNorm,
     kOneOutput,
     [](const Call& call) { return relu(normalize_batch(call)); }},
    {"LayerNorm", {3}, "layer_norm", "axis eps", kOneOutput},
    {"InstanceNorm", {3}, "instance_norm", "eps"},
    {"GroupNorm", {3}, "group_norm", "num_groups eps", kOneOutput, normalize_groups},
    {"L2Normalization", {1}, "l2_normalization", "eps mode"},
    {"LRN", {1}, "LRN", "alpha beta knorm nsize"},

    {"softmax", {1, 2}, "softmax", kSoftmax, "dtype use_length", masked_softmax},
    {"log_softmax", {1}, "log_softmax", kSoftmax, "dtype use_length=False|None", masked_softmax},
    {"softmin",
     {1},
     "softmax",
     kSoftmax,
     "dtype use_length=False|None",
     [](const Call& call) { return normalized(call, -call[0]); }},
    {.names = "SoftmaxActivation", .own = "mode=instance|channel", .run = softmax_activation},

    {.names = "SoftmaxOutput Softmax",
     .inputs = {1, 2},
     .own = "multi_output=False|True preserve_shape=False|True grad_scale ignore_label use_ignore out_grad "
            "smooth_alpha "
            "normalization=null|batch|valid",
     .run = softmax_output},
    {.names = "LinearRegressionOutput", .inputs = {1, 2}, .own = "grad_scale", .run = regression},
    {.names = "MAERegressionOutput", .inputs = {1, 2}, .own = "grad_scale", .run = regression},
    {.names = "LogisticRegressionOutput",
     .inputs = {1, 2},
     .own = "grad_scale",
     .run = [](const Call& call) { return sigmoid(regression(call)); }},
    {.names = "SVMOutput",
     .inputs = {1, 2},
     .own = "margin regularization_coefficient use_linear",
     .run = svm_output},
    {.names = "WarpCTC",
     .inputs = {1, 2},
     .own = "input_length label_length",
     .run = [](const Call& call) { return softmax(call[0]); }},
    {.names = "MakeLoss", .own = "grad_scale valid_thresh normalization=null|batch|valid", .run = identity},
    {.names = "make_loss", .run = identity, .outputs = "loss"},
    {"CTCLoss ctc_loss _contrib_CTCLoss _contrib_ctc_loss",
     {2, 4},
     "ctc_loss",
     "use_data_lengths use_label_lengths blank_label",
     "",
     ctc,
     nullptr,
     "output0"},
    {.names = "softmax_cross_entropy", .inputs = {2}, .run = summed_cross_entropy},
};

}  // namespace

std::span<const Rewrite> layer_rewrites() { return kRewrites; }

}  // namespace ndrt::detail::symbol_json
