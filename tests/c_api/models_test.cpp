#include <ndrt/c_api.h>
#include <ndrt/graph/model.h>
#include <ndrt/runtime/from_host.h>

#include <sstream>

#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kSymbol = R"({"nodes": [
    {"op": "null", "name": "data", "inputs": []},
    {"op": "null", "name": "scale", "inputs": []},
    {"op": "broadcast_mul", "name": "scaled", "inputs": [[0, 0, 0], [1, 0, 0]]},
    {"op": "relu", "name": "kept", "inputs": [[2, 0, 0]]}],
  "arg_nodes": [0, 1], "heads": [[3, 0, 0]]})";

class CModels : public OnEachDevice {
 protected:
  ~CModels() override {
    ndrt_model_free(model);
    ndrt_array_free(input);
  }

  ndrt_device device() const { return context.is_gpu() ? 0 : NDRT_CPU; }

  ndrt_status load(const std::vector<ndrt_attr>& options) {
    std::ostringstream file;
    save(file, {{"arg:scale", array({2.0F, -3.0F})}});
    const std::string bytes = file.str();
    const float values[] = {1, 1};
    const int64_t extent = 2;
    if (input == nullptr) ndrt_array_create(values, &extent, 1, NDRT_FLOAT32, NDRT_CPU, &input);
    return ndrt_model_load_bytes(kSymbol.data(), kSymbol.size(), bytes.data(), bytes.size(), device(),
                                 options.data(), options.size(), &model);
  }

  static std::vector<float> take(ndrt_array* output) {
    std::vector<float> values(2);
    EXPECT_EQ(ndrt_array_read(output, NDRT_FLOAT32, values.data(), 8), NDRT_OK) << ndrt_last_error();
    ndrt_array_free(output);
    return values;
  }

  ndrt_model* model = nullptr;
  ndrt_array* input = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, CModels, testing::Values("cpu", "gpu"),
                         [](const auto& name) { return std::string(name.param); });

TEST_P(CModels, ChosenOutputsAreListedAndOutliveTheModel) {
  ASSERT_EQ(load({{"output", "kept_output"}, {"output", "scaled_output"}, {"dtype", "float16"}}), NDRT_OK);
  const char* const* names = nullptr;
  size_t count = 0;
  ASSERT_EQ(ndrt_model_output_names(model, &names, &count), NDRT_OK);
  EXPECT_THAT(std::vector<std::string>(names, names + count), ElementsAre("kept_output", "scaled_output"));
  ASSERT_EQ(ndrt_model_input_names(model, &names, &count), NDRT_OK);
  EXPECT_THAT(std::vector<std::string>(names, names + count), ElementsAre("data"));
  ndrt_array* outputs[2];
  ASSERT_EQ(ndrt_model_run(model, names, &input, 1, outputs, 2), NDRT_OK) << ndrt_last_error();
  ndrt_model_free(std::exchange(model, nullptr));
  EXPECT_THAT(take(outputs[0]), ElementsAre(2, 0));
  EXPECT_THAT(take(outputs[1]), ElementsAre(2, -3));
}

TEST_P(CModels, ASavedModelLoadsInCAndCpp) {
  const TemporaryFolder folder;
  const std::string symbol = folder / "m-symbol.json";
  const std::string parameters = folder / "m-0000.params";
  ASSERT_EQ(load({}), NDRT_OK);
  ASSERT_EQ(ndrt_model_save(model, symbol.c_str(), parameters.c_str()), NDRT_OK) << ndrt_last_error();
  ndrt_model_free(model);
  ASSERT_EQ(ndrt_model_load(symbol.c_str(), parameters.c_str(), device(), nullptr, 0, &model), NDRT_OK);
  ndrt_array* output = nullptr;
  ASSERT_EQ(ndrt_model_run(model, nullptr, &input, 1, &output, 1), NDRT_OK);
  EXPECT_THAT(take(output), ElementsAre(2, 0));

  const Model loaded = Model::load(symbol, parameters, {.context = context});
  const NamedArrays inputs{{"data", array({-1, -1})}};
  const Model twice =
      Model::trace([&](Arrays x) { return loaded({{"data", loaded({{"data", x[0]}})[0]}}); }, inputs);
  EXPECT_THAT(loaded(inputs)[0].to_vector<float>(), ElementsAre(0, 3));
  EXPECT_THAT(twice(inputs)[0].to_vector<float>(), ElementsAre(0, 0));
}

TEST_P(CModels, MistakesGiveAStatusAndNoHandle) {
  EXPECT_EQ(load({{"outputs", "kept_output"}}), NDRT_ERROR_NOT_FOUND);
  EXPECT_THAT(ndrt_last_error(), HasSubstr("did you mean 'output'"));
  EXPECT_EQ(ndrt_model_load("no-such-symbol.json", "no-such.params", device(), nullptr, 0, &model), NDRT_ERROR_IO);
  EXPECT_EQ(model, nullptr);
  ndrt_array* outputs[] = {input, input};
  EXPECT_EQ(ndrt_model_run(nullptr, nullptr, &input, 1, outputs, 1), NDRT_ERROR_VALUE);

  ASSERT_EQ(load({{"memory_limit", "8"}}), NDRT_OK);
  EXPECT_EQ(ndrt_model_run(model, nullptr, &input, 1, outputs, 2), NDRT_ERROR_VALUE);
  EXPECT_THAT(ndrt_last_error(), HasSubstr("has 1 outputs, not 2"));
  EXPECT_THAT(outputs, ElementsAre(nullptr, nullptr));
  EXPECT_EQ(ndrt_model_run(model, nullptr, nullptr, 0, outputs, 1), NDRT_ERROR_VALUE);
  const char* const wrong = "image";
  EXPECT_EQ(ndrt_model_run(model, &wrong, &input, 1, outputs, 1), NDRT_ERROR_NOT_FOUND);
  EXPECT_EQ(ndrt_model_run(model, nullptr, &input, 1, outputs, 1), NDRT_ERROR_OUT_OF_MEMORY);
}

}  // namespace
}  // namespace ndrt::test
