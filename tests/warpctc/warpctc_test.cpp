#include <ctc.h>
#include <ndrt/ndrt.h>

#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::HasSubstr;
using testing::Pointwise;

NDRT_SUITE_ON_EACH_DEVICE(WarpCtc);

static_assert(sizeof(ctcOptions) == 24 && offsetof(ctcOptions, stream) == 8 &&
              offsetof(ctcOptions, blank_label) == 16);

/// Zero logits with four frames and five classes. The last sample has too few frames.
template <class Real>
struct Call {
  Call(Context context, Context others)
      : activations(zeros({4, 3, 5}, context, dtype_of<Real>)),
        gradients(full_like(activations, 7)),
        labels(array({1, 2, 1, 3, 3}, others)),
        label_lengths(array({2, 1, 2}, others)),
        input_lengths(array({4, 2, 2}, others)),
        costs(full({3}, 7, others, dtype_of<Real>)) {
    options.loc = context.is_gpu() ? CTC_GPU : CTC_CPU;
  }

  ctcStatus_t run(bool with_gradients = true) {
    constexpr bool kIsFloat = std::is_same_v<Real, float>;
    size_t bytes = 0;
    const ctcStatus_t status = (kIsFloat ? get_workspace_size : get_workspace_size_double)(
        label_lengths.data<int>(), input_lengths.data<int>(), 5, 3, options, &bytes);
    if (status != CTC_STATUS_SUCCESS) return status;
    const NDArray workspace =
        full({static_cast<std::int64_t>(bytes) + 1}, 255, activations.context(), DType::uint8);
    const auto compute = std::get<(kIsFloat ? 0 : 1)>(std::pair(&compute_ctc_loss, &compute_ctc_loss_double));
    reset_peak_memory(activations.context());
    const ctcStatus_t result =
        compute(activations.data<Real>(), with_gradients ? gradients.mutable_data<Real>() : nullptr,
                labels.data<int>(), label_lengths.data<int>(), input_lengths.data<int>(), 5, 3,
                costs.mutable_data<Real>(), workspace.mutable_data<std::uint8_t>(), options);
    const MemoryStats stats = memory_stats(activations.context());
    allocated = stats.peak_in_use - stats.in_use;
    EXPECT_EQ(workspace[-1].item<int>(), 255);
    return result;
  }

  NDArray activations, gradients, labels, label_lengths, input_lengths, costs;
  ctcOptions options{};
  std::int64_t allocated = 0;
};

template <class Real>
void expect_right(Context context, Context others) {
  Call<Real> call(context, others);
  for (const bool with_gradients : {false, true}) {
    ASSERT_EQ(call.run(with_gradients), CTC_STATUS_SUCCESS) << ctcGetStatusString(CTC_STATUS_INVALID_VALUE);
    EXPECT_THAT(values_of(call.costs), Pointwise(DoubleNear(1e-6), {3.729701, 2.120264, 0.0}));
  }
  EXPECT_THAT(values_of(call.gradients[{1, 1}]), Pointwise(DoubleNear(1e-6), {-2. / 15, -7. / 15, .2, .2, .2}));
  EXPECT_THAT(values_of(call.gradients[{Slice{2}, 1}]), Each(0));
  EXPECT_THAT(values_of(call.gradients[{Slice{}, 2}]), Each(0));
  EXPECT_THAT(to_string(call.gradients[{Slice{}, 1}]), HasSubstr("-0.4666"));
  if (!others.is_gpu()) {
    EXPECT_EQ(call.allocated, 0);
  }
}

TEST_P(WarpCtc, ComputesInTheCallersMemoryWithLabelsAndLengthsOnEitherDevice) {
  EXPECT_EQ(get_warpctc_version(), 2);
  expect_right<float>(context, cpu());
  expect_right<double>(context, cpu());
  expect_right<float>(context, context);
  expect_right<float>(cpu(), context);
}

TEST_P(WarpCtc, ALabelThatNeedsAMaskedClassCostsInfinity) {
  Call<float> call(context, cpu());
  call.activations[{Slice{}, 0, 2}] = -1e30;
  ASSERT_EQ(call.run(), CTC_STATUS_SUCCESS);
  EXPECT_EQ(call.costs[0].item<float>(), INFINITY);
  EXPECT_THAT(values_of(call.gradients[{Slice{}, 0}]), Each(0));
}

TEST_P(WarpCtc, BadInputIsAStatusThatNamesItAndTheNextCallWorks) {
  Call<float> call(context, context);
  const auto cause = [&] {
    EXPECT_EQ(call.run(), CTC_STATUS_INVALID_VALUE);
    return std::string(ctcGetStatusString(CTC_STATUS_INVALID_VALUE));
  };
  call.labels[2] = 9;
  EXPECT_THAT(cause(), HasSubstr("label 9 of sample 1"));
  call.labels[2] = 1;
  call.input_lengths[1] = -1;
  EXPECT_THAT(cause(), HasSubstr("input_lengths is -1 for sample 1"));
  call.input_lengths[1] = 2;
  call.options.blank_label = 5;
  EXPECT_THAT(cause(), HasSubstr("the blank 5"));
  call.options.blank_label = 4;
  call.options.loc = context.is_gpu() ? CTC_CPU : CTC_GPU;
  EXPECT_THAT(cause(), HasSubstr("options.loc"));
  call.options.loc = context.is_gpu() ? CTC_GPU : CTC_CPU;
  EXPECT_EQ(call.run(), CTC_STATUS_SUCCESS);

  const int one = 1;
  size_t bytes = 0;
  float number = 0;
  EXPECT_EQ(get_workspace_size(nullptr, &one, 5, 1, {}, &bytes), CTC_STATUS_INVALID_VALUE);
  EXPECT_EQ(get_workspace_size(&one, &one, 0, 1, {}, &bytes), CTC_STATUS_INVALID_VALUE);
  EXPECT_EQ(get_workspace_size(&one, &one, 5, 1, {}, nullptr), CTC_STATUS_INVALID_VALUE);
  EXPECT_EQ(compute_ctc_loss(nullptr, nullptr, &one, &one, &one, 5, 1, &number, &bytes, {}),
            CTC_STATUS_INVALID_VALUE);
  EXPECT_EQ(compute_ctc_loss(&number, nullptr, &one, &one, &one, 5, 1, &number, nullptr, {}),
            CTC_STATUS_INVALID_VALUE);
}

}  // namespace
}  // namespace ndrt::test
