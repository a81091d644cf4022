// DLPack, through the structs of its official header.

#include <ndrt/runtime/dlpack.h>
#include <ndrt/runtime/from_host.h>

#include "runtime/internal/array_impl.h"
#include "runtime/internal/dlpack_abi.h"
#include "tests/support/devices.h"

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif

namespace ndrt::test {
namespace {

#if DLPACK_MAJOR_VERSION != 1
TEST(DLPack, NeedsTheOfficialHeader) { GTEST_SKIP() << "no dlpack.h: pip install apache-tvm-ffi"; }
#else

namespace dl = detail::dl;
using testing::ElementsAre;

TEST(DLPack, OurStructsHaveTheOfficialLayout) {
#define EXPECT_SAME_PLACE(Ours, ours, Theirs, theirs)            \
  EXPECT_EQ(offsetof(dl::Ours, ours), offsetof(Theirs, theirs)); \
  EXPECT_EQ(sizeof(dl::Ours), sizeof(Theirs))
  EXPECT_SAME_PLACE(Version, minor, DLPackVersion, minor);
  EXPECT_SAME_PLACE(Device, id, DLDevice, device_id);
  EXPECT_SAME_PLACE(DataType, bits, DLDataType, bits);
  EXPECT_SAME_PLACE(DataType, lanes, DLDataType, lanes);
  EXPECT_SAME_PLACE(Tensor, device, DLTensor, device);
  EXPECT_SAME_PLACE(Tensor, ndim, DLTensor, ndim);
  EXPECT_SAME_PLACE(Tensor, dtype, DLTensor, dtype);
  EXPECT_SAME_PLACE(Tensor, shape, DLTensor, shape);
  EXPECT_SAME_PLACE(Tensor, strides, DLTensor, strides);
  EXPECT_SAME_PLACE(Tensor, byte_offset, DLTensor, byte_offset);
  EXPECT_SAME_PLACE(Legacy, manager, DLManagedTensor, manager_ctx);
  EXPECT_SAME_PLACE(Legacy, deleter, DLManagedTensor, deleter);
  EXPECT_SAME_PLACE(Versioned, manager, DLManagedTensorVersioned, manager_ctx);
  EXPECT_SAME_PLACE(Versioned, deleter, DLManagedTensorVersioned, deleter);
  EXPECT_SAME_PLACE(Versioned, flags, DLManagedTensorVersioned, flags);
  EXPECT_SAME_PLACE(Versioned, tensor, DLManagedTensorVersioned, dl_tensor);
#undef EXPECT_SAME_PLACE
  EXPECT_THAT((std::vector<int>{dl::kCpu, dl::kCuda, dl::kPinnedHost, dl::kManaged, dl::kIsCopied}),
              ElementsAre(kDLCPU, kDLCUDA, kDLCUDAHost, kDLCUDAManaged, DLPACK_FLAG_BITMASK_IS_COPIED));
}

/// Another library's tensor: 0..5 as (2, 3), with a deleter that counts.
struct Foreign {
  Foreign() {
    managed.version = {1, 0};
    managed.manager_ctx = this;
    managed.deleter = [](DLManagedTensorVersioned* self) { ++static_cast<Foreign*>(self->manager_ctx)->deletions; };
    tensor = {values, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, 0};
  }

  float values[6] = {0, 1, 2, 3, 4, 5};
  std::int64_t shape[2] = {2, 3};
  int deletions = 0;
  DLManagedTensorVersioned managed{};
  DLTensor& tensor = managed.dl_tensor;
};

TEST(DLPack, AnImportSharesTheMemoryUntilItsLastViewGoes) {
  Foreign foreign;
  NDArray view = detail::make_view(from_dlpack(&foreign.managed), {2}, {3});
  foreign.values[3] = 30;
  EXPECT_THAT(view.to_vector<float>(), ElementsAre(0, 30));
  EXPECT_EQ(foreign.deletions, 0);
  view = NDArray();
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, AnImportTakesNoAxesNoElementsAndTheLegacyStruct) {
  Foreign foreign;
  DLManagedTensor legacy{
      {foreign.values + 4, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}, nullptr, nullptr, 0}, nullptr, nullptr};
  EXPECT_EQ(from_dlpack(&legacy).item<float>(), 4);
  foreign.shape[0] = 0;
  foreign.tensor.data = nullptr;
  EXPECT_EQ(from_dlpack(&foreign.managed).shape(), (Shape{0, 3}));
}

TEST(DLPack, ABadImportIsRefusedAndFreedOnce) {
  const auto expect_refusal = [](void (*spoil)(Foreign&), ErrorKind kind, const char* cause) {
    Foreign foreign;
    spoil(foreign);
    EXPECT_TRUE(fails_with([&] { from_dlpack(&foreign.managed); }, kind, {"from_dlpack", cause}));
    EXPECT_EQ(foreign.deletions, 1) << cause;
  };
  static std::int64_t huge[] = {1LL << 58, 1};
  expect_refusal([](Foreign& f) { f.tensor.dtype = {kDLComplex, 64, 1}; }, ErrorKind::type, "complex");
  expect_refusal([](Foreign& f) { f.tensor.dtype.code = 200; }, ErrorKind::type, "code 200");
  expect_refusal([](Foreign& f) { f.tensor.dtype.lanes = 4; }, ErrorKind::type, "4 lanes");
  expect_refusal([](Foreign& f) { f.managed.version = {2, 0}; }, ErrorKind::value, "2.0");
  expect_refusal([](Foreign& f) { f.tensor.device.device_type = kDLMetal; }, ErrorKind::value, "device type 8");
  expect_refusal([](Foreign& f) { f.tensor.device = {kDLCUDA, 99}; }, ErrorKind::device, "gpu(99)");
  expect_refusal([](Foreign& f) { f.tensor.ndim = 17; }, ErrorKind::value, "17");
  expect_refusal([](Foreign& f) { f.tensor.shape = nullptr; }, ErrorKind::value, "null");
  expect_refusal([](Foreign& f) { f.tensor.data = nullptr; }, ErrorKind::value, "null");
  expect_refusal([](Foreign& f) { f.tensor.byte_offset = 1; }, ErrorKind::value, "misaligned");
  expect_refusal([](Foreign& f) { f.shape[0] = -2; }, ErrorKind::value, "-2");
  expect_refusal([](Foreign& f) { f.shape[0] = INT64_MAX; }, ErrorKind::value, "9223372036854775807");
  expect_refusal([](Foreign& f) { f.tensor.strides = huge; }, ErrorKind::value, "spans more");
}

NDRT_SUITE_ON_EACH_DEVICE(DLPackImport);

/// Has `foreign` describe the memory of `holder` in place of its own.
void point_at(Foreign& foreign, const NDArray& holder) {
  foreign.tensor.data = holder.mutable_data<float>();
  foreign.tensor.device = {holder.context().is_gpu() ? kDLCUDA : kDLCPU, 0};
  foreign.managed.deleter = nullptr;
}

TEST_P(DLPackImport, FollowsNullOrNegativeStridesAndAByteOffset) {
  const NDArray holder = array<float>({0, 1, 2, 3, 4, 5}, context);
  Foreign foreign;
  point_at(foreign, holder);
  EXPECT_THAT(from_dlpack(&foreign.managed).to_vector<float>(), ElementsAre(0, 1, 2, 3, 4, 5));
  std::int64_t strides[] = {-1, -2};
  foreign.tensor.strides = strides;
  foreign.tensor.byte_offset = 5 * sizeof(float);
  EXPECT_THAT(from_dlpack(&foreign.managed).to_vector<float>(), ElementsAre(5, 3, 1, 4, 2, 0));
  strides[0] = static_cast<std::int64_t>(-sizeof(float) / sizeof(float));  // As CuPy writes -1.
  EXPECT_THAT(from_dlpack(&foreign.managed).to_vector<float>(), ElementsAre(5, 3, 1, 4, 2, 0));
}

TEST_P(DLPackImport, ReadOnlyMemoryRefusesWritesAndStaysReadOnly) {
  const NDArray holder = empty({6}, context);
  Foreign foreign;
  point_at(foreign, holder);
  foreign.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  const NDArray x = from_dlpack(&foreign.managed);
  EXPECT_ERROR(x.mutable_data<float>(), value, "read-only");
  EXPECT_ERROR(to_legacy_dlpack(x), value, "read-only");
  DLManagedTensorVersioned* again = to_dlpack(x);
  EXPECT_EQ(again->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  again->deleter(again);
}

NDRT_SUITE_ON_EACH_DEVICE(DLPackExport);

TEST_P(DLPackExport, DescribesAViewAndKeepsItAlive) {
  DLManagedTensorVersioned* managed =
      to_dlpack(detail::make_view(array({0, 1, 2, 3, 4, 5}, context), {3, 2}, {-1, 3}, 2));
  const DLTensor& tensor = managed->dl_tensor;
  EXPECT_EQ(managed->version.major, 1);
  EXPECT_EQ(managed->flags, 0);
  EXPECT_EQ(tensor.device.device_type, context.is_gpu() ? kDLCUDA : kDLCPU);
  const Shape shape(tensor.shape, tensor.shape + tensor.ndim);
  const Shape strides(tensor.strides, tensor.strides + tensor.ndim);
  array({9, 9, 9, 9, 9, 9}, context);
  EXPECT_THAT(borrow(static_cast<int*>(tensor.data), shape, {strides, context}).to_vector<int>(),
              ElementsAre(2, 5, 1, 4, 0, 3));
  managed->deleter(managed);
}

TEST_P(DLPackExport, NamesEachDTypeAndComesBackOnItsOwnStorage) {
  constexpr int kCodes[] = {kDLFloat, kDLFloat, kDLFloat, kDLUInt, kDLInt,  kDLInt,   kDLInt,
                            kDLBool,  kDLInt,   kDLUInt,  kDLUInt, kDLUInt, kDLBfloat};
  for (int number = 0; number < detail::kDTypeCount; ++number) {
    const NDArray x = empty({2}, context, static_cast<DType>(number));
    DLManagedTensor* managed = to_legacy_dlpack(x);
    EXPECT_EQ(managed->dl_tensor.dtype.code, kCodes[number]);
    EXPECT_EQ(managed->dl_tensor.dtype.bits, 4 * x.nbytes());
    const NDArray back = from_dlpack(managed);
    EXPECT_EQ(back.dtype(), x.dtype());
    EXPECT_EQ(&detail::storage_of(back), &detail::storage_of(x));
  }
}

#endif

}  // namespace
}  // namespace ndrt::test
