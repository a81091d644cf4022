// What a user's record can describe: long lists, tuples and state.

#include <ndrt/ndrt.h>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(StateInput);

enum class Digit { zero, one, two, three, four, five, six, seven, eight, nine };

struct Wide {
  std::int64_t a = 0, b = 0, c = 0, d = 0, e = 0, f = 0, g = 0, h = 0, i = 0;
  std::int64_t j = 0, k = 0, l = 0, m = 0, n = 0, o = 0, p = 0, q = 0;
  Digit outputs = Digit::one;
};

constexpr const char* kDigits[] = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"};
constexpr const char* kWideAliases[] = {"w1", "w2", "w3", "w4", "w5", "w6", "w7", "w8", "w9"};
constexpr InputDef kWideInputs[] = {{"x0"}, {"x1"},  {"x2"},  {"x3"},  {"x4"},  {"x5"},  {"x6"},  {"x7"}, {"x8"},
                                    {"x9"}, {"x10"}, {"x11"}, {"x12"}, {"x13"}, {"x14"}, {"x15"}, {"x16"}};
constexpr Field kWideFields[] = {
    field<&Wide::a>("a", "."), field<&Wide::b>("b", "."), field<&Wide::c>("c", "."),
    field<&Wide::d>("d", "."), field<&Wide::e>("e", "."), field<&Wide::f>("f", "."),
    field<&Wide::g>("g", "."), field<&Wide::h>("h", "."), field<&Wide::i>("i", "."),
    field<&Wide::j>("j", "."), field<&Wide::k>("k", "."), field<&Wide::l>("l", "."),
    field<&Wide::m>("m", "."), field<&Wide::n>("n", "."), field<&Wide::o>("o", "."),
    field<&Wide::p>("p", "."), field<&Wide::q>("q", "."), field<&Wide::outputs>("outputs", ".", kDigits)};

/// Output i is x16 * i + q.
constexpr OpDef kWide = {
    .name = "wide",
    .aliases = kWideAliases,
    .doc = "A test's op.",
    .inputs = kWideInputs,
    .options = describe_options<Wide>(kWideFields),
    .infer =
        [](Inference& call) {
          for (int i = 0; i < static_cast<int>(call.options<Wide>().outputs); ++i) call.output({}, DType::float32);
        },
    .cpu =
        [](const KernelCall& call) {
          for (std::size_t i = 0; i < call.num_outputs(); ++i) {
            *call.output(i).data<float>() =
                *call.input(16).data<float>() * static_cast<float>(i) + static_cast<float>(call.options<Wide>().q);
          }
        },
    .gradient = [](Backward& call) { call.set_grad(16, call.output_grad(8) * 8); },
    .several_outputs = true,
};

TEST(Record, HoldsManyAliasesInputsFieldsChoicesAndOutputs) {
  static const OpDef& registered = register_op(kWide);
  EXPECT_EQ(&find_op("w9"), &registered);
  std::vector<NDArray> inputs(16, zeros({}));
  EXPECT_ERROR(invoke_all("wide", inputs), value, "'x16' is missing");
  inputs.push_back(full({}, 2));
  inputs[16].attach_grad();
  const autograd::Record record;
  const Attrs attrs{{"q", 100}, {"outputs", "nine"}};
  const std::vector<NDArray> outputs = invoke_all("wide", inputs, attrs);
  EXPECT_THAT(values_of(stack(outputs)), ElementsAre(100, 102, 104, 106, 108, 110, 112, 114, 116));
  EXPECT_EQ(query("wide", inputs, attrs).outputs.size(), 9);
  autograd::backward(outputs[8]);
  EXPECT_EQ(inputs[16].grad().item<int>(), 8);
}

TEST(Record, ABracedListThatIsTooLongSaysWhatToDo) {
  OpDef op = {.name = "aliased", .aliases = {"1", "2", "3", "4", "5", "6", "7", "8"}};
  EXPECT_ERROR(op.aliases.push_back("9"), value, "more than 8", "named array");
}

struct Tuples {
  std::vector<double> scales = {1, 0.5};
  std::vector<std::optional<std::int64_t>> bounds;
  std::vector<std::int64_t> steps;
};

Tuples last_tuples;

constexpr OpDef kTuples = {
    .name = "tuples",
    .doc = "A test's op.",
    .options = describe_options<Tuples>(field<&Tuples::scales>("scales", "."),
                                        field<&Tuples::bounds>("bounds", "."), field<&Tuples::steps>("steps", ".")),
    .forward =
        [](const Forward& call) {
          last_tuples = call.options<Tuples>();
          return std::vector<NDArray>();
        },
};

TEST(Record, TuplesHoldFloatsAndNoneAsValuesOrText) {
  static const OpDef& op = register_op(kTuples);
  const auto read = [](const char* name, const Attr& value) {
    invoke("tuples", {}, {{name, value}});
    return last_tuples;
  };
  EXPECT_EQ(to_string(default_attrs(op)[0].value), "(1, 0.5)");
  for (const Attr& scales : {Attr{0.25, 2.0}, Attr(Attr::Tuple{0.25, 2}), Attr("(0.25, 2)"), Attr("[2.5e-1,2.0]")})
    EXPECT_THAT(read("scales", scales).scales, ElementsAre(0.25, 2));
  EXPECT_THAT(read("scales", {3, 4}).scales, ElementsAre(3, 4));
  EXPECT_THAT(read("scales", "0.5").scales, ElementsAre(0.5));
  EXPECT_THAT(read("scales", "()").scales, ElementsAre());

  const Attr bounds = Attr::Tuple{std::nullopt, -1};
  for (const Attr& given : {bounds, Attr(to_string(bounds)), Attr("(None, -1L)")})
    EXPECT_THAT(read("bounds", given).bounds, ElementsAre(std::nullopt, -1));
  const std::vector<std::int64_t> many(40, 7);
  EXPECT_EQ(read("steps", to_string(Attr(many))).steps, many);

  EXPECT_ERROR(read("scales", "(0.5, None)"), type, "tuples: attribute 'scales'", "a number", "None");
  EXPECT_ERROR(read("bounds", "(1.5,)"), type, "an integer", "1.5");
  EXPECT_ERROR(read("bounds", "(1, one)"), type, "(1, one)");
}

/// Counts the calls in its state, and doubles the data.
constexpr OpDef kCounted = {
    .name = "counted",
    .inputs = {{.name = "data"}, {.name = "count", .dense = true, .state = true}},
    .infer = [](Inference& call) { call.output(call.input(0).shape(), DType::float32); },
    .cpu =
        [](const KernelCall& call) {
          for (std::int64_t i = 0; i < call.input(1).size(); ++i) ++call.input(1).data<float>()[i];
          for (std::int64_t i = 0; i < call.input(0).size(); ++i)
            call.output<float, 1>()(i) = 2 * call.input<float, 1>(0)(i);
        },
    .gradient =
        [](Backward& call) {
          EXPECT_FALSE(call.needs_grad(1));
          call.set_grad(0, 2 * call.output_grad());
        },
};

TEST(StateInputOnCpu, AKernelWritesItWhileRecordingInAnyLayout) {
  const NDArray x = array<float>({1, 2});
  const NDArray counts = zeros({4});
  x.attach_grad();
  counts.attach_grad();
  const autograd::Record record;
  autograd::backward(call_op(kCounted, {x, counts}) + call_op(kCounted, {x, counts[Slice{0, 4, 2}]}));
  EXPECT_THAT(values_of(counts), ElementsAre(2, 1, 2, 1));
  EXPECT_THAT(values_of(x.grad()), ElementsAre(4, 4));
  EXPECT_THAT(values_of(counts.grad()), testing::Each(0));
  EXPECT_ERROR(call_op(kCounted, {x, broadcast_to(zeros({1}), {2})}), value, "counted: ", "broadcast");
}

/// As BatchNorm does: it moves a running mean, and subtracts that.
constexpr OpDef kCentred = {
    .name = "centred",
    .inputs = {{.name = "data"}, {.name = "running_mean", .state = true, .parameter = true}},
    .forward =
        [](const Forward& call) {
          const NDArray& running = call.input(1);
          call.match_shape(1, {call.input(0).shape()[1]});
          ((running + mean(call.input(0).detach(), 0)) / 2).copyto(running);
          return std::vector{call.input(0) - running};
        },
};

TEST_P(StateInput, ACompositeWritesItWhileRecordingAndAQueryOrATraceDoesNot) {
  const NDArray x = array<float>({{2, 4}, {6, 12}}, context);
  const NDArray running = zeros({2}, context);
  x.attach_grad();
  const autograd::Record record;
  autograd::backward(call_op(kCentred, {x, running}));
  EXPECT_THAT(values_of(running), ElementsAre(2, 4));
  EXPECT_THAT(values_of(x.grad()), testing::Each(1));

  const NDArray unknown = placeholder(kUnknownShape, context);
  query(kCentred, {x, unknown});
  EXPECT_EQ(unknown.shape(), Shape{2});
  call_op(kCentred, {placeholder_like(x), running});
  const Graph graph = Graph::trace([&](Arrays in) { return call_op_all(kCentred, {in[0], running}); }, {x});
  EXPECT_THAT(values_of(running), ElementsAre(2, 4));
  EXPECT_THAT(values_of(graph({x})[0]), ElementsAre(-1, -2, 3, 6));
  EXPECT_THAT(values_of(running), ElementsAre(3, 6));
}

}  // namespace
}  // namespace ndrt::test
