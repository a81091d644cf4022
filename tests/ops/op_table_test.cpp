#include <algorithm>
#include <random>

#include "ops/internal/fields.h"
#include "tests/ops/op_cases.h"
#include "tests/support/devices.h"

namespace ndrt::test {

OpCases update_cases();

namespace {

constexpr DType kDTypes[] = {DType::float16, DType::bfloat16, DType::float32, DType::float64, DType::int8,
                             DType::uint8,   DType::int32,    DType::int64,   DType::bool_};

enum class Layout { dense, transposed, stepped, reversed, broadcast, offset, empty };
constexpr const char* kLayoutNames[] = {"dense",     "transposed", "stepped", "reversed",
                                        "broadcast", "offset",     "empty"};

const OpCases& all_cases() {
  static const OpCases cases = [] {
    OpCases joined = update_cases();
    for (const auto family : {creation_cases, elementwise_cases, reduction_cases, shape_cases, product_cases,
                              layer_cases, rnn_cases, convolution_cases, spatial_cases, detection_cases}) {
      std::ranges::copy(family(), std::back_inserter(joined));
    }
    return joined;
  }();
  return cases;
}

double tolerance(DType dtype) {
  switch (dtype) {
    case DType::float16: return 2e-3;
    case DType::bfloat16: return 1.6e-2;
    case DType::float32: return 2e-6;
    case DType::float64: return 1e-13;
    default: return 0;
  }
}

Tensor draw(const Input& input, const Shape& shape, DType dtype, std::mt19937& random) {
  const auto between = [&](int lowest, int highest) {
    return lowest + static_cast<int>(random() % (highest - lowest + 1));
  };
  const bool is_signed = dtype != DType::uint8 && input.values != Values::positive;
  int count = 0;
  Tensor tensor = Tensor::generate(shape, [&](const Shape&) -> double {
    if (input.range) return between(input.range->first, input.range->second);
    if (dtype == DType::bool_)
      return input.values == Values::nonzero || input.values == Values::positive ? 1 : between(0, 1);
    const double sign = is_signed && random() % 2 == 0 ? -1 : 1;
    if (input.values == Values::distinct)
      return is_floating(dtype) ? sign * (2 * count++ + 1) / 32 : sign * ++count;
    const int least = input.values == Values::any ? 0 : 1;
    return is_floating(dtype) ? sign * between(2 * least, 16) / 8 + 0.0 : sign * between(least, 4);
  });
  std::shuffle(tensor.values.begin(), tensor.values.end(), random);
  return tensor;
}

/// An array of this shape and layout, whose elements and surroundings hold rubbish.
NDArray dirty_array(const Shape& shape, DType dtype, Context context, Layout layout) {
  const auto dirty = [&](const Shape& extents) {
    return full(extents, is_floating(dtype) ? NAN : 1, context, dtype);
  };
  const int rank = static_cast<int>(shape.size());
  const auto slice_all = [&](const NDArray& base, std::int64_t begin, std::int64_t end, std::int64_t step) {
    const auto repeated = [&](std::int64_t value) {
      Shape list;
      list.resize(rank, value);
      return list;
    };
    return invoke("slice", {base}, {{"begin", repeated(begin)}, {"end", repeated(end)}, {"step", repeated(step)}});
  };
  Shape base = shape;
  if (layout == Layout::transposed) {
    std::ranges::reverse(base);
    return transpose(dirty(base));
  }
  if (layout == Layout::stepped) {
    for (std::int64_t& extent : base) extent = 2 * extent + 1;
    return slice_all(dirty(base), 1, INT64_MAX, 2);
  }
  if (layout == Layout::reversed) return slice_all(dirty(base), INT64_MAX, INT64_MIN, -1);
  const std::int64_t size = dirty(shape).size();
  return layout == Layout::offset && size > 0 ? reshape(dirty({size + 3})[Slice{3}], shape) : dirty(shape);
}

/// Puts `tensor` on the device. For the broadcast layout its first axis comes to repeat itself.
NDArray lay_out(Tensor& tensor, DType dtype, Context context, Layout layout) {
  if (layout == Layout::broadcast && !tensor.shape.empty()) {
    tensor = Tensor::generate(tensor.shape, [&](const Shape& at) { return tensor[with(at, 0, 0)]; });
    return broadcast_to(lay_out(tensor, dtype, context, Layout::dense)[Slice{0, 1}], tensor.shape);
  }
  const NDArray result = dirty_array(tensor.shape, dtype, context, layout);
  array(tensor.values, tensor.shape).copyto(result);
  return result;
}

Tensor stored_as(Tensor tensor, DType dtype) {
  visit_dtype(dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      for (double& value : tensor.values) {
        value = std::is_same_v<T, bool> ? value != 0
                                        : static_cast<double>(static_cast<T>(static_cast<std::int64_t>(value)));
      }
    }
  });
  return tensor;
}

/// One entry of the table, for one dtype, context and layout.
class Trial {
 public:
  Trial(const OpCase& entry, DType dtype, Context context, Layout layout)
      : entry_(entry), op_(find_op(entry.op)), context_(context), layout_(layout), attrs_(entry.attrs) {
    arguments_.dtype = dtype;
    for (const auto& [name, unused] : entry.inputs.empty() ? default_attrs(op_) : Attrs{}) {
      if (name == "dtype" || name == "ctx") attrs_.push_back({name, name == "ctx" ? Attr(context) : Attr(dtype)});
    }
    for (const Input& input : entry.inputs) {
      Shape shape = input.shape;
      if (layout == Layout::empty) std::ranges::replace(shape, kVanishing, 0);
      arguments_.push_back(draw(input, shape, dtype, random_));
      // Broadcasting makes ties, and nothing can be written to it.
      const bool must_be_whole = input.values == Values::distinct || (inputs_.empty() && op_.inputs[0].mutated) ||
                                 (inputs_.size() < op_.inputs.size() && op_.inputs[inputs_.size()].state);
      inputs_.push_back(lay_out(arguments_.back(), input.range ? DType::int32 : dtype, context,
                                must_be_whole && layout == Layout::broadcast ? Layout::dense : layout));
    }
  }

  void check() {
    const std::optional<DType> result_type = entry_.result_type(arguments_.dtype);
    if (!result_type) {
      EXPECT_ERROR(run(), type, op_.name, to_string(arguments_.dtype));
      return;
    }
    const Tensor expected = stored_as(entry_.reference(arguments_), *result_type);
    const double error =
        std::max(tolerance(*result_type), arguments_.dtype == DType::float64 ? 0 : tolerance(DType::float32));
    const std::vector<NDArray> results = run();
    const NDArray& result = results.empty() ? inputs_[0] : results.at(entry_.output);
    EXPECT_EQ(result.dtype(), *result_type);
    EXPECT_TRUE(is_near(result, expected, error, error));
    if (layout_ == Layout::dense || layout_ == Layout::transposed || layout_ == Layout::empty) {
      check_query(results);
      check_graph(results);
    }
    if (results.empty()) return;

    std::vector<NDArray> out;
    for (const NDArray& like : results)
      out.push_back(dirty_array(like.shape(), like.dtype(), like.context(), layout_));
    run(out);
    EXPECT_TRUE(is_near(out[entry_.output], expected, error, error)) << "written to `out`";

    const bool differentiable = entry_.has_gradient && !op_.constant && !inputs_.empty();
    if (differentiable && is_floating(arguments_.dtype) && is_floating(*result_type)) check_gradients(result);
  }

 private:
  std::vector<NDArray> run(const std::vector<NDArray>& out = {}) const {
    random::seed(0);
    return invoke_all(entry_.op, inputs_, attrs_, out);
  }

  static void expect_alike(const std::vector<NDArray>& placeholders, const std::vector<NDArray>& arrays) {
    ASSERT_EQ(placeholders.size(), arrays.size());
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      EXPECT_TRUE(is_placeholder(placeholders[i]));
      EXPECT_EQ(placeholders[i].shape(), arrays[i].shape());
      EXPECT_EQ(placeholders[i].dtype(), arrays[i].dtype());
      EXPECT_EQ(placeholders[i].context(), arrays[i].context());
    }
  }

  void check_query(const std::vector<NDArray>& results) const {
    std::vector<NDArray> placeholders;
    for (const NDArray& input : inputs_) placeholders.push_back(placeholder_like(input));
    if (entry_.op == "boolean_mask") {
      EXPECT_ERROR(query(entry_.op, placeholders, attrs_), state, "boolean_mask", "depends on its values");
      return;
    }
    const std::uint64_t draws = random::get_state().draws;
    for (const bool recorded : {false, true}) {
      expect_alike(query(entry_.op, placeholders, attrs_, recorded).outputs, results);
      expect_alike(query(entry_.op, inputs_, attrs_, recorded).outputs, results);
    }
    EXPECT_EQ(random::get_state().draws, draws);
    if (op_.infer != nullptr && !results.empty()) check_kernel_needs();
  }

  /// The trace sees dense placeholders, and the run sees this trial's layout.
  void check_graph(const std::vector<NDArray>& results) const {
    const auto function = [&](Arrays given) {
      if (!results.empty()) return invoke_all(entry_.op, given, attrs_);
      std::vector<NDArray> inputs(given.begin(), given.end());
      inputs[0] = zeros_like(inputs[0]);
      invoke_all(entry_.op, inputs, attrs_);
      return std::vector{inputs[0]};
    };
    if (entry_.op == "boolean_mask") {
      EXPECT_ERROR(Graph::trace(function, inputs_), state, "boolean_mask", "depends on its values");
      return;
    }
    const Graph graph = Graph::trace(function, inputs_);
    ASSERT_EQ(graph.nodes().size(), results.empty() ? 2 : 1);
    EXPECT_EQ(graph.nodes().back().op, &op_);
    random::seed(0);
    const std::vector<NDArray> replayed = graph(inputs_);
    const std::vector<NDArray> expected = results.empty() ? std::vector{inputs_[0]} : results;
    ASSERT_EQ(replayed.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_TRUE(is_same(replayed[i], expected[i])) << "in a graph";
  }

  /// A copy of the record notes what its kernel is really given.
  void check_kernel_needs() const {
    static const OpDef* original = nullptr;
    static CallInfo seen;
    original = &op_;
    OpDef watched = op_;
    watched.cpu = watched.gpu = [](const KernelCall& call) {
      seen = {.workspace_bytes = std::ssize(call.workspace())};
      for (std::size_t i = 0; i < call.num_outputs(); ++i) {
        seen.saved.push_back(placeholder(call.output(i).shape(), call.context(), call.output(i).dtype()));
      }
      (call.context().is_gpu() ? original->gpu : original->cpu)(call);
    };
    const std::shared_ptr<void> options = detail::make_options(op_.name, op_.options, attrs_);
    std::vector<NDArray> leaves;
    for (const NDArray& input : inputs_) leaves.push_back(input.detach());
    const bool can_record = !leaves.empty() && is_floating(leaves[0].dtype());
    if (can_record) leaves[0].attach_grad();
    for (const bool recorded : {false, can_record}) {
      const CallInfo info = query(entry_.op, inputs_, attrs_, recorded);
      const autograd::Scope mode(recorded, false);
      const std::vector<NDArray> results = call_op_all(watched, leaves, {options.get(), op_.options.type});
      EXPECT_EQ(info.workspace_bytes, seen.workspace_bytes);
      expect_alike(info.saved, {seen.saved.begin() + std::ssize(results), seen.saved.end()});
    }
  }

  /// The gradient of sum(weights * reference) for one input.
  Tensor finite_differences(std::size_t input, const Tensor& weights) const {
    constexpr double kStep = 1e-5;
    Arguments nudged = arguments_;
    return Tensor::generate(nudged[input].shape, [&](const Shape& at) {
      const auto weighted_sum = [&](double step) {
        nudged[input][at] = arguments_[input][at] + step;
        const Tensor result = entry_.reference(nudged);
        nudged[input][at] = arguments_[input][at];
        return std::inner_product(result.values.begin(), result.values.end(), weights.values.begin(), 0.0);
      };
      return (weighted_sum(kStep) - weighted_sum(-kStep)) / (2 * kStep);
    });
  }

  void check_gradients(const NDArray& like) {
    Tensor weights = draw(Input(like.shape()), like.shape(), DType::float32, random_);
    const NDArray head_grad = lay_out(weights, like.dtype(), like.context(), layout_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!entry_.inputs[i].range) inputs_[i].attach_grad();
    }
    {
      const autograd::Record record;
      autograd::backward(run().at(entry_.output), {.head_grads = {head_grad}});
    }
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (entry_.inputs[i].range) continue;
      const Tensor expected = finite_differences(i, weights);
      double scale = 1;
      for (const double value : expected.values) scale = std::max(scale, std::abs(value));
      const double error = std::max({2 * tolerance(arguments_.dtype), 2 * tolerance(like.dtype()), 1e-7});
      EXPECT_TRUE(is_near(inputs_[i].grad(), expected, error * scale)) << "gradient of input " << i;
    }
  }

  const OpCase& entry_;
  const OpDef& op_;
  Context context_;
  Layout layout_;
  Attrs attrs_;
  std::mt19937 random_{1};
  Arguments arguments_;
  std::vector<NDArray> inputs_;
};

using OpAndDevice = std::tuple<std::string, std::string>;

class OpTable : public OnContext, public testing::WithParamInterface<OpAndDevice> {
  void SetUp() override {
    if (std::get<1>(GetParam()) == "gpu") use_gpu();
  }
};

TEST_P(OpTable, AgreesWithItsReference) {
  int entries = 0;
  for (const OpCase& entry : all_cases()) {
    if (entry.op != std::get<0>(GetParam())) continue;
    ++entries;
    for (const DType dtype : kDTypes) {
      for (std::size_t layout = 0; layout < std::size(kLayoutNames) - (entry.has_empty_form ? 0 : 1); ++layout) {
        SCOPED_TRACE(testing::Message() << "entry " << entries << ", " << dtype << ", " << kLayoutNames[layout]);
        ASSERT_NO_THROW(Trial(entry, dtype, context, static_cast<Layout>(layout)).check());
        if (HasFailure()) return;
      }
    }
  }
  EXPECT_GT(entries, 0) << "this op has no entry in the table";
}

/// Taken before any test registers an op of its own.
std::vector<std::string> built_in_ops() {
  std::vector<std::string> names;
  for (const OpDef* op : list_ops()) names.emplace_back(op->name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, OpTable,
                         testing::Combine(testing::ValuesIn(built_in_ops()), testing::Values("cpu", "gpu")),
                         [](const auto& test) { return std::get<0>(test.param) + "_" + std::get<1>(test.param); });

}  // namespace
}  // namespace ndrt::test
