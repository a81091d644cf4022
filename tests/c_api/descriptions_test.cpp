#include <ndrt/c_api.h>
#include <ndrt/ops/registry.h>
#include <ndrt/params/parameter.h>

#include "ops/internal/fields.h"
#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

TEST(CApiDescriptions, GiveAnOpsSignatureByItsAlias) {
  ndrt_op_info op{};
  ASSERT_EQ(ndrt_describe_op("FullyConnected", &op), NDRT_OK);
  EXPECT_STREQ(op.name, "fully_connected");
  EXPECT_STREQ(op.aliases[0], "FullyConnected");
  ASSERT_EQ(op.num_inputs, 3);
  ndrt_input_info input{};
  ASSERT_EQ(ndrt_describe_input(op.name, 2, &input), NDRT_OK);
  EXPECT_STREQ(input.name, "bias");
  EXPECT_EQ(input.flags, NDRT_INPUT_OPTIONAL);
  ASSERT_EQ(ndrt_describe_input("concat", 0, &input), NDRT_OK);
  EXPECT_EQ(input.flags, NDRT_INPUT_VARIADIC);

  ndrt_attr_info attr{};
  ASSERT_EQ(ndrt_describe_attr("activation", 0, &attr), NDRT_OK);
  EXPECT_STREQ(attr.name, "act_type");
  EXPECT_STREQ(attr.type, "choice");
  EXPECT_EQ(attr.default_value, nullptr);
  EXPECT_THAT(std::vector<std::string>(attr.choices, attr.choices + attr.num_choices),
              testing::Contains("softrelu"));

  EXPECT_EQ(ndrt_describe_input(op.name, 3, &input), NDRT_ERROR_INDEX);
  EXPECT_EQ(ndrt_describe_attr("relu", 0, &attr), NDRT_ERROR_INDEX);
  EXPECT_EQ(ndrt_describe_op("absent", &op), NDRT_ERROR_NOT_FOUND);
  EXPECT_EQ(ndrt_describe_op("relu", nullptr), NDRT_ERROR_VALUE);
}

TEST(CApiDescriptions, GiveDefaultsThatReadBackAsThemselves) {
  int defaults = 0;
  for (const OpDef* op : list_ops()) {
    for (size_t i = 0; i < op->options.fields.size(); ++i) {
      ndrt_attr_info attr{};
      ASSERT_EQ(ndrt_describe_attr(op->name, i, &attr), NDRT_OK);
      if (attr.default_value == nullptr) continue;
      const Field& field = op->options.fields[i];
      const auto options = op->options.create(nullptr);
      const std::string before = to_string(field.get(field, options.get()));
      EXPECT_NO_THROW(detail::set_field(op->name, field, options.get(), attr.default_value))
          << op->name << ' ' << attr.name;
      EXPECT_EQ(to_string(field.get(field, options.get())), before) << op->name << ' ' << attr.name;
      ++defaults;
    }
  }
  EXPECT_GT(defaults, 100);
}

TEST(CApiWarnings, ReachTheHandlerWithItsData) {
  std::string heard;
  const auto listen = [](void* text, const char* message) { *static_cast<std::string*>(text) = message; };
  ASSERT_EQ(ndrt_set_warning_handler(listen, &heard), NDRT_OK);
  const Parameter weight("weight", {1});
  weight.initialize();
  weight.initialize();
  ASSERT_EQ(ndrt_set_warning_handler(nullptr, nullptr), NDRT_OK);
  EXPECT_THAT(heard, testing::HasSubstr("initialized already"));
}

}  // namespace
}  // namespace ndrt::test
