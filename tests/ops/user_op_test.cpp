// As in a debug build, so that views check their bounds.
#undef NDEBUG

#include <dlfcn.h>

#include <filesystem>

#include "tests/ops/user_kernel.h"
#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(UserOp);

void infer_like_input(Inference& call) { call.output(call.input(0).shape(), DType::float32); }

void copy_matrix_on_cpu(const KernelCall& call) {
  const auto in = call.input<float, 2>(0);
  const auto out = call.output<float, 2>();
  for_each_position(call.input(0).shape(), [&](const Shape& at) { out(at[0], at[1]) = in(at[0], at[1]); });
}

constexpr OpDef kCopyMatrix = {
    .name = "copy_matrix",
    .doc = "A test's op.",
    .inputs = {{.name = "data"}},
    .infer = infer_like_input,
    .cpu = copy_matrix_on_cpu,
#if NDRT_WITH_CUDA
    .gpu = copy_matrix_on_gpu,
#endif
};

std::string built_library(const char* name) {
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "lib" / name;
}

NDArray transposed_counting(Context context) { return transpose(array<float>({{0, 1, 2}, {3, 4, 5}}, context)); }

TEST_P(UserOp, ItsKernelSeesATransposedArrayAsItIs) {
  static const OpDef& registered = register_op(kCopyMatrix);
  EXPECT_THAT(values_of(invoke(registered.name, {transposed_counting(context)})), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_ERROR(invoke("copy_matrix", {zeros({2}, context)}), value, "copy_matrix: ", "2 axes", "(2,)");
  EXPECT_ERROR(register_op(kCopyMatrix), value, "exists already");
}

TEST_P(UserOp, ADebugBuildReportsAPositionOutOfRangeAndStaysInBounds) {
  const OpDef op = {.name = "overrun",
                    .inputs = {{.name = "data", .mutated = true}},
                    .infer = [](Inference&) {},
                    .cpu = [](const KernelCall& call) { call.input<std::int16_t, 1>(0)(2); },
#if NDRT_WITH_CUDA
                    .gpu = read_past_the_end_on_gpu
#endif
  };
  const NDArray x = zeros({2}, context, DType::int16);
  EXPECT_ERROR((call_op(op, {x}), x.wait_to_read()), index, "overrun: its kernel used position 2 on axis 0",
               "extent is 2");
}

TEST_P(UserOp, APlugInOutlivesDlcloseAndGivesItsFunctorEveryLayout) {
  void* library = dlopen(built_library("libmy_ops.so").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr) << dlerror();
  load_plugin(built_library("libmy_ops.so"));
  dlclose(library);
  load_plugin(built_library("libmy_ops.so"));
  const NDArray a = transpose(random::normal({130, 70}, context));
  const NDArray b = random::randint(-5, 5, {130}, context);
  EXPECT_TRUE(is_near(invoke("squared_difference", {a, b}), Tensor::of(square(a - b)), 1e-6, 1e-6));
}

TEST(UserOps, AFileThatIsNoPlugInOfThisVersionIsRefused) {
  EXPECT_ERROR(load_plugin("absent.so"), io, "absent.so");
  EXPECT_ERROR(load_plugin(built_library("libstale_plugin.so")), format, "built for ndrt 0.0.0", NDRT_VERSION);
}

TEST(UserOps, APointerNeedsADenseInputWhichDispatchThenProvides) {
  OpDef op = {.name = "flat_copy",
              .inputs = {{.name = "data"}},
              .infer = infer_like_input,
              .cpu = [](const KernelCall& call) {
                std::copy_n(call.input(0).data<const float>(), call.input(0).size(), call.output().data<float>());
              }};
  EXPECT_ERROR(call_op(op, {transposed_counting(cpu())}), value, "flat_copy: ", "dense");
  op.inputs[0].dense = true;
  op.dense_outputs = true;
  const NDArray out = transpose(zeros({2, 3}));
  EXPECT_THAT(values_of(call_op(op, {transposed_counting(cpu())}, {}, out)), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(UserOps, ARecordAllowsVariadicAndMutatedInputsAndAWorkspace) {
  const OpDef op = {
      .name = "accumulate",
      .inputs = {{.name = "total", .mutated = true, .dense = true}, {.name = "terms", .variadic = true}},
      .infer = [](Inference& call) { call.workspace(sizeof(float)); },
      .cpu =
          [](const KernelCall& call) {
            ASSERT_EQ(call.workspace().size(), sizeof(float));
            for (std::size_t term = 1; term < call.num_inputs(); ++term) {
              for (int i = 0; i < 2; ++i) call.input(0).data<float>()[i] += call.input<float, 1>(term)(i);
            }
          }};
  const NDArray x = array<float>({1, 2, 3});
  call_op(op, {x[Slice{0, 3, 2}], x[Slice{1}], x[Slice{0, 2}]});
  EXPECT_THAT(values_of(x), ElementsAre(4, 2, 8));
}

TEST(UserOps, ARecordThatCannotRunIsRefused) {
  EXPECT_ERROR(register_op({.name = "nothing"}), value, "needs either");
  EXPECT_ERROR(call_op({.name = "nothing"}, {}), value, "needs either");
}

}  // namespace
}  // namespace ndrt::test
