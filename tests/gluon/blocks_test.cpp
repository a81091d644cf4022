// Blocks as C++ sees them. tests/python_bindings has their numbers against PyTorch, and the names in files.

#include <ndrt/ndrt.h>

#include <thread>

#include "tests/support/devices.h"
#include "tests/support/files.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;
namespace nn = gluon::nn;
namespace rnn = gluon::rnn;

NDRT_SUITE_ON_EACH_DEVICE(Blocks);

class Tagger : public ndrt::gluon::Block {
 public:
  explicit Tagger(const ndrt::gluon::BlockOptions& options = {}) : Block("Tagger", options) {}

  ndrt::NDArray forward(const ndrt::NDArray& words) const override {
    return head_(lstm_(table_(words))) * gain_.data();
  }

 private:
  nn::Embedding table_ = name_scope().register_child("table", nn::Embedding(9, 4));
  rnn::LSTM lstm_ = name_scope().register_child("lstm", rnn::LSTM(3, 1, {.bidirectional = true}));
  nn::Dense head_ = name_scope().register_child("head", nn::Dense(5, {.flatten = false}));
  ndrt::Parameter gain_ = params().get("gain", {1}, {.init = ndrt::init::One()});
};

std::vector<std::string> names_of(const ParameterDict& dict) {
  std::vector<std::string> names;
  for (const Parameter& parameter : dict) names.push_back(parameter.name());
  return names;
}

TEST_P(Blocks, OfYourOwnAreNamedTrainedSavedAndLoaded) {
  const Tagger net({"a_"});
  const NDArray words = array({{1, 2}, {8, 0}, {3, 3}});
  EXPECT_ERROR(net(words), state, "parameter 'a_", "call initialize");
  net.initialize(init::Xavier(), context);
  EXPECT_THAT(names_of(net.collect_params("a_gain|.*dense|bias")),
              ElementsAre("a_gain", "a_dense0_weight", "a_dense0_bias"));
  EXPECT_ERROR(net.collect_params("("), value, "'(' is not a regular expression");

  const gluon::loss::CTCLoss ctc({.layout = "TNC"});
  const auto loss = [&] { return sum(ctc(net(words), array({{1, 2}, {3, -1}}), array({3, 2}))); };
  const auto before = loss().item<double>();
  {
    const autograd::Record record;
    autograd::backward(loss());
  }
  for (const Parameter& parameter : net.collect_params()) {
    EXPECT_GT(norm(parameter.grad()).item<double>(), 0) << parameter.name();
    parameter.data() -= 0.05 * parameter.grad();
  }
  EXPECT_LT(loss().item<double>(), before);
  EXPECT_EQ(to_string(net),
            "Tagger(\n  (table): Embedding(9 -> 4, float32)\n  (lstm): LSTM(4 -> 3, TNC, bidirectional)\n"
            "  (head): Dense(6 -> 5, linear)\n)");

  const TemporaryFolder folder;
  net.save_parameters(folder / "x");
  for (const char* name : {"gain", "table.weight", "lstm._unfused.0.r_cell.h2h_bias"}) {
    EXPECT_TRUE(load(folder / "x").contains(name)) << name;
  }
  const Tagger second;
  second.load_parameters(folder / "x", {.ctx = context});
  EXPECT_TRUE(is_same(second(words), net(words)));
  EXPECT_TRUE(is_same(Tagger({.params = net.collect_params()})(words), net(words)));
}

TEST_P(Blocks, ASequentialRunsCopiesAndPointers) {
  struct Counter : gluon::Block {
    NDArray forward(const NDArray& x) const override { return x + ++calls; }
    mutable int calls = 0;
  };
  const auto counter = std::make_shared<Counter>();
  const nn::Sequential net;
  net.add(nn::Flatten(), nn::Dense(2, {.activation = "relu", .weight_initializer = init::One()}), counter);
  net.initialize({}, context);
  EXPECT_THAT(values_of(net(array<float>({{{1, 2}}, {{-4, 3}}}, context))), ElementsAre(4, 4, 1, 1));
  EXPECT_EQ(counter->calls, 1);
  EXPECT_EQ(to_string(net[1]), "Dense(2 -> 2, Activation(relu))");
  EXPECT_ERROR(net(ones({1, 3}, context)), value, "expected 2 input features, got 3");
  EXPECT_ERROR(net[3], index, "has 3 blocks");
  EXPECT_ERROR(net.add(net[1]), type, "Dense", "shared_ptr");
  EXPECT_ERROR(net.add(net), value, "part of itself");
  EXPECT_ERROR(gluon::Block()(ones({1})), state, "no forward");
}

TEST_P(Blocks, TheL1LossIsAWeightedMeanOfDistances) {
  const gluon::loss::L1Loss loss({.weight = 2});
  EXPECT_THAT(values_of(loss(array<float>({{1, -3}, {0, 0}}, context), ones({2, 2}, context))), ElementsAre(4, 2));
  EXPECT_EQ(to_string(gluon::loss::L1Loss()), "L1Loss(batch_axis=0, w=None)");
}

TEST_P(Blocks, InstanceNormTakesItsChannelsFromTheInputAndTrainsOnlyBeta) {
  const nn::InstanceNorm norm({.epsilon = 0});
  norm.initialize({}, context);
  EXPECT_TRUE(is_near(norm(array<float>({{{1, 3}, {8, 4}}}, context)), {{1, 2, 2}, {-1, 1, 1, -1}}, 1e-6));
  EXPECT_EQ(to_string(norm), "InstanceNorm(eps=0.0, axis=1, center=True, scale=False, in_channels=2)");
  EXPECT_EQ(norm.gamma().grad_req(), GradReq::null);
  EXPECT_EQ(norm.beta().grad_req(), GradReq::write);
}

TEST(Block, CountersBelongToAThreadOrAScope) {
  std::thread([] {
    const nn::Sequential net;
    {
      const auto scope = net.name_scope();
      EXPECT_EQ(nn::Activation("tanh").name(), "sequential0_tanh0");
      EXPECT_THROW(nn::Dense(1, {.activation = "rleu"}), Error);
      EXPECT_EQ(nn::Flatten().prefix(), "sequential0_flatten0_");
      std::thread([] { EXPECT_EQ(nn::Sequential().name(), "sequential0"); }).join();
    }
    EXPECT_EQ(nn::Sequential().name(), "sequential1");
  }).join();
}

TEST_P(Blocks, InitializersComeBackFromTheirJson) {
  EXPECT_EQ(init::Xavier().dumps(), R"(["xavier", {"rnd_type": "uniform", "factor_type": "avg", "magnitude": 3}])");
  for (const init::Initializer& original : std::vector<init::Initializer>{
           init::Xavier("gaussian", "in", 2), init::MSRAPrelu("out", 0.5), init::Orthogonal(2, "normal"),
           init::LSTMBias(3), init::Bilinear(), init::Uniform(0.3), init::Normal(1e-7), init::Zero(), init::One(),
           init::Constant(7), init::Constant(array({{1.5, 2.}, {3., 4.}}))}) {
    const auto draw = [&](const init::Initializer& initializer) {
      NDArray values = empty({4, 3, 2, 2}, context);
      random::seed(1);
      initializer("w", values);
      return values;
    };
    EXPECT_TRUE(is_same(draw(init::create(original.dumps())), draw(original))) << original.dumps();
  }
  EXPECT_EQ(init::create("ZEROS").dumps(), R"(["zero", {}])");
  EXPECT_ERROR(init::create("xavir"), value, "no initializer 'xavir'");
  EXPECT_ERROR(init::create(R"(["normal", {"scale": 1}])"), value, "unknown attribute 'scale'");
  EXPECT_ERROR(init::create(R"(["normal", {"sigma": null}])"), value, "'sigma': expected a number");
  EXPECT_ERROR(init::create(R"(["constant", {"value": [[1], [2, 3]]}])"), value, "one length on axis 1");
  EXPECT_ERROR(init::create(std::string(R"(["one", {}])") + '\0' + "more"), value, "NUL at byte 11");
  EXPECT_ERROR(init::create(R"(["one", {}])" + std::string(4 << 20, ' ')), value, "over 4");
  const std::string nested = R"(["constant", {"value": [[1, 2.5], [3, 4], [5, -6]]}])";
  EXPECT_EQ(init::create(nested).dumps(), nested);
  for (const std::string& text :
       {std::string("[1"), std::string("[]"), std::string(R"(["normal", {"sigma": "a"}])"),
        std::string(R"(["constant", {"value": [[1], 2]}])"),
        R"(["normal", {"sigma": )" + std::string(100000, '[') + std::string(100000, ']') + "}]",
        R"(["constant", {"value": )" + std::string(100000, '[') + std::string(100000, ']') + "}]"}) {
    EXPECT_THROW(init::create(text), Error) << text.substr(0, 40);
  }
}

TEST(BlockNames, ADestructorMayMakeABlockAsItsThreadEnds) {
  struct Late {
    ~Late() { prefix = nn::Flatten().prefix(); }
    std::string& prefix;
  };
  std::string prefix;
  std::thread([&] {
    thread_local const Late late{prefix};
    const nn::Flatten earlier;
  }).join();
  EXPECT_THAT(prefix, testing::StartsWith("flatten"));
}

TEST_P(Blocks, MixedAndLoadChooseByName) {
  ParameterDict params;
  for (const char* name : {"kept", "a_bias", "bias"}) params.get(name, {2});
  const init::Load stored({{"arg:kept", array({4, 5})}}, init::Mixed({"bias", "a"}, {init::One(), init::Zero()}));
  params.initialize(stored, context);
  EXPECT_THAT(values_of(concat({params["kept"].data(), params["a_bias"].data(), params["bias"].data()}, 0)),
              ElementsAre(4, 5, 0, 0, 1, 1));
  EXPECT_ERROR(stored("other", zeros({2})), value, "cannot initialize 'other': no pattern");
  EXPECT_ERROR(stored("kept", zeros({3})), value, "(3,)", "(2,)");
  EXPECT_ERROR(stored.dumps(), state, "no JSON form");
  EXPECT_ERROR(init::Mixed({"a"}, {}), value, "each of 1 patterns");
}

TEST(SharingBlocks, TheTwinOfANetWithTiedLayersSharesEverything) {
  const auto make = [](const gluon::BlockOptions& options) {
    const nn::Sequential net(options);
    const auto scope = net.name_scope();
    const nn::Embedding table(9, 4);
    net.add(table, nn::Dense(9, {}, {.params = table.params()}));
    return net.collect_params();
  };
  const ParameterDict original = make({});
  const ParameterDict twin = make({.params = original});
  EXPECT_EQ(original.size(), 2);
  EXPECT_EQ(std::vector(twin.begin(), twin.end()), std::vector(original.begin(), original.end()));
}

}  // namespace
}  // namespace ndrt::test
