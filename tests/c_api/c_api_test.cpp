#include <ndrt/c_api.h>
#include <ndrt/ops/registry.h>

#include <array>
#include <cmath>
#include <thread>

#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

#define EXPECT_OK(call) EXPECT_EQ(call, NDRT_OK) << ndrt_last_error()
#define EXPECT_STATUS(call, status, text) \
  EXPECT_EQ(call, NDRT_ERROR_##status);   \
  EXPECT_THAT(ndrt_last_error(), HasSubstr(text))

/// A handle that frees itself.
struct Array {
  Array() = default;
  Array(const std::vector<float>& values, const std::vector<int64_t>& shape, ndrt_device device = NDRT_CPU) {
    EXPECT_OK(ndrt_array_create(values.data(), shape.data(), std::ssize(shape), NDRT_FLOAT32, device, &handle));
  }
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { ndrt_array_free(handle); }

  std::vector<double> read(std::size_t count) const {
    std::vector<double> values(count);
    EXPECT_OK(ndrt_array_read(handle, NDRT_FLOAT64, values.data(), count * sizeof(double)));
    return values;
  }

  ndrt_array* handle = nullptr;
};

class CApi : public OnEachDevice {
 protected:
  ndrt_device device() const { return context.is_gpu() ? 0 : NDRT_CPU; }
};
INSTANTIATE_TEST_SUITE_P(, CApi, testing::Values("cpu", "gpu"),
                         [](const auto& name) { return std::string(name.param); });

TEST_P(CApi, AReadMayRoundButNotLeaveTheRange) {
  const int64_t large = INT64_MAX;
  Array whole;
  ASSERT_EQ(ndrt_array_create(&large, nullptr, 0, NDRT_INT64, device(), &whole.handle), NDRT_OK);
  EXPECT_THAT(whole.read(1), ElementsAre(0x1p63));
  int32_t value = 7;
  EXPECT_STATUS(ndrt_array_read(whole.handle, NDRT_INT32, &value, 4), VALUE, "does not fit int32");
  EXPECT_STATUS(ndrt_array_read(whole.handle, NDRT_FLOAT16, &value, 2), VALUE, "does not fit float16");
  const Array huge({1e30F}, {1}, device());
  EXPECT_STATUS(ndrt_array_read(huge.handle, NDRT_INT32, &value, 4), VALUE, "does not fit int32");
  EXPECT_EQ(value, 7);
}

TEST_P(CApi, InvokesIntoNewArraysAndDescribesThem) {
  const Array x({0, 1, 2, 3, 4, 5}, {2, 3}, device());
  const ndrt_attr axes = {"axes", "(1, 0)"};
  Array transposed;
  EXPECT_OK(ndrt_invoke("transpose", &x.handle, 1, &axes, 1, &transposed.handle, 1));
  EXPECT_THAT(transposed.read(6), ElementsAre(0, 3, 1, 4, 2, 5));

  int32_t ndim = 0;
  const int64_t* strides = nullptr;
  ndrt_dtype dtype = -1;
  ndrt_device found = -2;
  const void* data = nullptr;
  EXPECT_OK(ndrt_array_layout(transposed.handle, &ndim, nullptr, &strides));
  EXPECT_OK(ndrt_array_dtype(transposed.handle, &dtype));
  EXPECT_OK(ndrt_array_device(transposed.handle, &found));
  EXPECT_THAT((std::array<int64_t, 5>{ndim, strides[0], strides[1], dtype, found}),
              ElementsAre(2, 1, 3, NDRT_FLOAT32, device()));
  EXPECT_STATUS(ndrt_array_data(transposed.handle, &data), VALUE, "dense");

  Array half;
  Array scaled;
  EXPECT_OK(ndrt_array_from_double(0.5, &half.handle));
  EXPECT_OK(ndrt_invoke("multiply", std::array{x.handle, half.handle}.data(), 2, nullptr, 0, &scaled.handle, 1));
  EXPECT_THAT(scaled.read(6), ElementsAre(0, 0.5, 1, 1.5, 2, 2.5));
}

TEST_P(CApi, PlaceholdersGiveShapesAndAreCompleted) {
  Array data;
  Array weight;
  Array output;
  EXPECT_OK(ndrt_array_placeholder(std::array<int64_t, 2>{2, 3}.data(), 2, NDRT_FLOAT32, device(), &data.handle));
  EXPECT_OK(
      ndrt_array_placeholder(std::array<int64_t, 2>{5, -1}.data(), 2, NDRT_FLOAT32, device(), &weight.handle));
  EXPECT_OK(ndrt_invoke("fully_connected", std::array{data.handle, weight.handle}.data(), 2, nullptr, 0,
                        &output.handle, 1));
  const auto shape_of = [](const Array& array) {
    const int64_t* shape = nullptr;
    int32_t ndim = 0;
    EXPECT_OK(ndrt_array_layout(array.handle, &ndim, &shape, nullptr));
    return std::vector(shape, shape + ndim);
  };
  EXPECT_THAT(shape_of(output), ElementsAre(2, 5));
  EXPECT_THAT(shape_of(weight), ElementsAre(5, 3));
  float values[10];
  EXPECT_STATUS(ndrt_array_read(output.handle, NDRT_FLOAT32, values, sizeof values), STATE, "placeholder");
}

TEST_P(CApi, ATupleMayHoldNone) {
  const Array x({0, 1, 2, 3, 4, 5}, {2, 3}, device());
  const ndrt_attr attrs[] = {{"begin", "(None, 1)"}, {"end", "(1, None)"}};
  Array part;
  EXPECT_OK(ndrt_invoke("slice", &x.handle, 1, attrs, 2, &part.handle, 1));
  EXPECT_THAT(part.read(2), ElementsAre(1, 2));
}

TEST_P(CApi, InvokesIntoTheCallersStridedMemoryAndReleasesItOnce) {
  const Array memory({0, 0, 0, 0}, {4}, device());
  const Array x({5, 1, 7}, {3}, device());
  void* data = nullptr;
  EXPECT_OK(ndrt_array_mutable_data(memory.handle, &data));
  int releases = 0;
  {
    const int64_t extent = 2;
    const int64_t stride = 2;
    const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
    Array values;
    const Array indices({0, 0}, {2}, device());
    EXPECT_STATUS(ndrt_array_wrap(data, &extent, &stride, 1, 99, device(), 0, count, &releases, &values.handle),
                  TYPE, "99");
    EXPECT_OK(
        ndrt_array_wrap(data, &extent, &stride, 1, NDRT_FLOAT32, device(), 0, count, &releases, &values.handle));
    const ndrt_attr attrs[] = {{"k", "2"}, {"ret_typ", "both"}};
    EXPECT_OK(
        ndrt_invoke_into("topk", &x.handle, 1, attrs, 2, std::array{values.handle, indices.handle}.data(), 2));
    EXPECT_THAT(indices.read(2), ElementsAre(2, 0));
    EXPECT_EQ(releases, 0);
  }
  EXPECT_OK(ndrt_waitall());
  EXPECT_EQ(releases, 1);
  EXPECT_THAT(memory.read(4), ElementsAre(7, 0, 5, 0));
}

TEST_P(CApi, DifferentiatesIntoTheCallersArray) {
  const Array x({1, 2}, {2}, device());
  const Array grad({100, 100}, {2}, device());
  const Array weights({1, 10}, {2}, device());
  Array y;
  EXPECT_STATUS(ndrt_array_grad(x.handle, &y.handle), STATE, "attach_grad");
  EXPECT_OK(ndrt_array_attach_grad(x.handle, NDRT_GRAD_ADD, grad.handle));
  EXPECT_EQ(ndrt_set_recording(1), 0);
  EXPECT_OK(ndrt_invoke("square", &x.handle, 1, nullptr, 0, &y.handle, 1));
  EXPECT_EQ(ndrt_set_recording(0), 1);
  EXPECT_OK(ndrt_backward(&y.handle, &weights.handle, 1, NDRT_BACKWARD_RETAIN_GRAPH));
  EXPECT_OK(ndrt_backward(&y.handle, nullptr, 1, 0));
  EXPECT_THAT(grad.read(2), ElementsAre(104, 144));
  EXPECT_STATUS(ndrt_backward(&y.handle, nullptr, 1, 0), STATE, "retain_graph");
}

TEST_P(CApi, RunsCtcWithItsOptionsAndSurvivesABadLabel) {
  const Array log_probs(std::vector<float>(9, -std::log(3.0F)), {3, 1, 3}, device());
  const Array length({1}, {1}, device());
  const Array loss({0}, {}, device());
  const Array grad(std::vector<float>(9), {3, 1, 3}, device());
  const ndrt_attr attrs[] = {{"log_probs", "True"}, {"blank", "2"}, {"reduction", "mean"}, {"zero_infinity", "1"}};
  const auto run = [&](float label) {
    const Array labels({label}, {1}, device());
    ndrt_array* const inputs[] = {log_probs.handle, labels.handle, nullptr, length.handle};
    const ndrt_status status =
        ndrt_invoke_into("ctc_loss_and_grad", inputs, 4, attrs, 4, std::array{loss.handle, grad.handle}.data(), 2);
    return status == NDRT_OK ? ndrt_waitall() : status;
  };
  EXPECT_STATUS(run(2), VALUE, "label 2 of sample 0, at position 0, is the blank");
  EXPECT_OK(run(1));
  EXPECT_NEAR(loss.read(1)[0], std::log(27.0 / 6), 1e-6);
  EXPECT_THAT(grad.read(9),
              testing::Pointwise(testing::DoubleNear(1e-6), {0., -.5, -.5, 0., -2. / 3, -1. / 3, 0., -.5, -.5}));
}

TEST_P(CApi, SavesLoadsAndSharesThroughDLPack) {
  const TemporaryFolder folder;
  const std::string path = folder / "x";
  const Array x({1, 2}, {2}, device());
  const char* name = "weight";
  ndrt_file* file = nullptr;
  EXPECT_STATUS(ndrt_load(path.c_str(), device(), &file), IO, "No such file");
  EXPECT_OK(ndrt_save(path.c_str(), &name, &x.handle, 1));
  EXPECT_OK(ndrt_load(path.c_str(), device(), &file));
  size_t count = 0;
  Array loaded;
  EXPECT_OK(ndrt_file_size(file, &count));
  EXPECT_STATUS(ndrt_file_entry(file, count, &name, &loaded.handle), INDEX, "no entry 1");
  EXPECT_STATUS(ndrt_file_find(file, "wieght", &loaded.handle), NOT_FOUND, "did you mean 'weight'");
  EXPECT_OK(ndrt_file_entry(file, 0, &name, &loaded.handle));
  EXPECT_STREQ(name, "weight");
  ndrt_file_free(file);

  DLManagedTensorVersioned* versioned = nullptr;
  DLManagedTensor* legacy = nullptr;
  Array first;
  Array second;
  EXPECT_OK(ndrt_array_to_dlpack(loaded.handle, &versioned));
  EXPECT_OK(ndrt_array_from_dlpack(versioned, &first.handle));
  EXPECT_OK(ndrt_array_to_legacy_dlpack(first.handle, &legacy));
  EXPECT_OK(ndrt_array_from_legacy_dlpack(legacy, &second.handle));
  EXPECT_THAT(second.read(2), ElementsAre(1, 2));
  EXPECT_OK(ndrt_array_copy(Array({8, 9}, {2}).handle, second.handle));
  EXPECT_THAT(loaded.read(2), ElementsAre(8, 9));
}

TEST_P(CApi, ListsAFileAndLoadsOneArray) {
  const TemporaryFolder folder;
  const std::string path = folder / "x";
  const Array x({1, 2}, {1, 2}, device());
  const char* name = "weight";
  const ndrt_attr epoch = {"epoch", "3"};
  EXPECT_STATUS(ndrt_save_as(path.c_str(), 9, 0, &name, &x.handle, 1, nullptr, 0), VALUE, "no file format 9");
  EXPECT_OK(ndrt_save_as(path.c_str(), NDRT_FORMAT_NPZ, NDRT_SAVE_COMPRESS, &name, &x.handle, 1, nullptr, 0));
  EXPECT_TRUE(read_bytes(path).starts_with("PK"));
  EXPECT_OK(ndrt_save_as(path.c_str(), NDRT_FORMAT_SAFETENSORS, 0, &name, &x.handle, 1, &epoch, 1));
  ndrt_file* file = nullptr;
  EXPECT_STATUS(ndrt_file_open(path.c_str(), device(), "rank=1", &file), FORMAT, "the limit is 1");
  ASSERT_EQ(ndrt_file_open(path.c_str(), device(), nullptr, &file), NDRT_OK);

  ndrt_format format = -1;
  const ndrt_attr* metadata = nullptr;
  size_t count = 0;
  ndrt_dtype dtype = -1;
  int32_t ndim = 0;
  const int64_t* shape = nullptr;
  Array loaded;
  EXPECT_OK(ndrt_file_format(file, &format));
  EXPECT_OK(ndrt_file_metadata(file, &metadata, &count));
  EXPECT_OK(ndrt_file_layout(file, 0, &dtype, &ndim, &shape));
  EXPECT_OK(ndrt_file_find(file, "weight", &loaded.handle));
  EXPECT_THAT((std::vector<int64_t>{format, dtype, ndim, shape[1]}),
              ElementsAre(NDRT_FORMAT_SAFETENSORS, NDRT_FLOAT32, 2, 2));
  ASSERT_EQ(count, 1);
  EXPECT_STREQ(metadata->value, "3");
  ndrt_file_free(file);
  EXPECT_THAT(loaded.read(2), ElementsAre(1, 2));
}

TEST(CApiOnCpu, BytesOpenAndOnlyAForeignEntryFails) {
  const std::string header = R"({"q":{"dtype":"F8_E5M2","shape":[1],"data_offsets":[4,5]},)"
                             R"("w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})";
  std::string bytes =
      static_cast<char>(header.size()) + std::string(7, '\0') + header + std::string("\0\0\0\x40q", 5);
  ndrt_file* file = nullptr;
  EXPECT_STATUS(ndrt_file_open_bytes(bytes.data(), bytes.size(), NDRT_CPU, "arrays=1", &file), FORMAT,
                "the limit is 1");
  ASSERT_EQ(ndrt_file_open_bytes(bytes.data(), bytes.size(), NDRT_CPU, nullptr, &file), NDRT_OK);
  bytes.assign(bytes.size(), 'x');
  ndrt_dtype dtype = 0;
  Array loaded;
  EXPECT_OK(ndrt_file_layout(file, 0, &dtype, nullptr, nullptr));
  EXPECT_EQ(dtype, -1);
  EXPECT_STATUS(ndrt_file_find(file, "q", &loaded.handle), FORMAT, "F8_E5M2");
  EXPECT_OK(ndrt_file_find(file, "w", &loaded.handle));
  ndrt_file_free(file);
  EXPECT_THAT(loaded.read(1), ElementsAre(2));
}

TEST(CApiOnCpu, TextWithANulIsNotCutShort) {
  const std::string header = R"({"__metadata__":{"k":"a\u0000b"},)"
                             R"("w\u0000x":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}})";
  const std::string bytes = static_cast<char>(header.size()) + std::string(7, '\0') + header + '\2';
  ndrt_file* file = nullptr;
  ASSERT_EQ(ndrt_file_open_bytes(bytes.data(), bytes.size(), NDRT_CPU, nullptr, &file), NDRT_OK);
  const char* name = nullptr;
  const ndrt_attr* metadata = nullptr;
  size_t count = 0;
  Array loaded;
  EXPECT_STATUS(ndrt_file_entry(file, 0, &name, &loaded.handle), FORMAT, "has a NUL");
  EXPECT_STATUS(ndrt_file_metadata(file, &metadata, &count), FORMAT, "has a NUL");
  EXPECT_OK(ndrt_file_entry(file, 0, nullptr, &loaded.handle));
  ndrt_file_free(file);
  EXPECT_THAT(loaded.read(1), ElementsAre(2));
}

TEST(CApiOnCpu, AHostsAllocatorServesUntilItIsReplacedAndGetsEveryBlockBack) {
  static size_t held = 0;
  const auto allocate = [](void* limit, size_t bytes, void*) -> void* {
    if (bytes > *static_cast<size_t*>(limit)) return nullptr;
    held += bytes;
    return std::malloc(bytes);
  };
  const auto deallocate = [](void*, void* memory, size_t bytes, void*) {
    held -= bytes;
    std::free(memory);
  };
  size_t limit = 4000;
  EXPECT_STATUS(ndrt_set_allocator(NDRT_CPU, allocate, nullptr, &limit), VALUE, "both");
  EXPECT_OK(ndrt_set_allocator(NDRT_CPU, allocate, deallocate, &limit));
  {
    const Array x({1, 2, 3}, {3});
    Array large;
    const ndrt_attr shape = {"shape", "[100, 100]"};
    EXPECT_STATUS(ndrt_invoke("ones", nullptr, 0, &shape, 1, &large.handle, 1), OUT_OF_MEMORY, "no room");
    EXPECT_OK(ndrt_set_allocator(NDRT_CPU, nullptr, nullptr, nullptr));
    EXPECT_OK(ndrt_invoke("ones", nullptr, 0, &shape, 1, &large.handle, 1));
    EXPECT_EQ(held, 12);
  }
  EXPECT_EQ(held, 0);
}

TEST(CApiOnCpu, EveryNullPointerIsAStatusThatNamesTheFunction) {
  const Array x({1}, {1});
  ndrt_array* out = x.handle;
  ndrt_array* none = nullptr;
  const ndrt_attr nameless = {nullptr, "1"};
  size_t count = 0;
#define EXPECT_REFUSED(function, ...) EXPECT_STATUS(function(__VA_ARGS__), VALUE, #function ": ")
  EXPECT_REFUSED(ndrt_array_create, nullptr, nullptr, 1, NDRT_FLOAT32, NDRT_CPU, &out);
  EXPECT_EQ(out, nullptr);
  EXPECT_REFUSED(ndrt_num_gpus, nullptr);
  EXPECT_REFUSED(ndrt_array_from_double, 1, nullptr);
  EXPECT_REFUSED(ndrt_array_from_int64, 1, nullptr);
  EXPECT_REFUSED(ndrt_array_wrap, &count, nullptr, nullptr, 1, NDRT_FLOAT32, NDRT_CPU, 0, nullptr, nullptr, &out);
  EXPECT_REFUSED(ndrt_array_share, nullptr, &out);
  EXPECT_REFUSED(ndrt_array_layout, nullptr, nullptr, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_array_dtype, x.handle, nullptr);
  EXPECT_REFUSED(ndrt_array_device, x.handle, nullptr);
  EXPECT_REFUSED(ndrt_array_data, x.handle, nullptr);
  EXPECT_REFUSED(ndrt_array_mutable_data, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_array_read, x.handle, NDRT_FLOAT32, nullptr, 4);
  EXPECT_REFUSED(ndrt_array_copy, x.handle, nullptr);
  EXPECT_REFUSED(ndrt_array_to_text, x.handle, nullptr);
  EXPECT_REFUSED(ndrt_array_to_dlpack, x.handle, nullptr);
  EXPECT_REFUSED(ndrt_array_to_legacy_dlpack, x.handle, nullptr);
  EXPECT_REFUSED(ndrt_array_from_dlpack, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_array_from_legacy_dlpack, nullptr, nullptr);
  EXPECT_STATUS(ndrt_array_from_dlpack(nullptr, &out), VALUE, "null");
  EXPECT_REFUSED(ndrt_invoke, nullptr, &x.handle, 1, nullptr, 0, &out, 1);
  EXPECT_REFUSED(ndrt_invoke, "exp", nullptr, 1, nullptr, 0, &out, 1);
  EXPECT_REFUSED(ndrt_invoke, "exp", &x.handle, 1, nullptr, 1, &out, 1);
  EXPECT_REFUSED(ndrt_invoke, "exp", &x.handle, 1, &nameless, 1, &out, 1);
  EXPECT_REFUSED(ndrt_invoke, "exp", &x.handle, 1, nullptr, 0, nullptr, 1);
  EXPECT_REFUSED(ndrt_invoke_into, "exp", &x.handle, 1, nullptr, 0, &none, 1);
  EXPECT_REFUSED(ndrt_list_ops, nullptr, 1, &count);
  EXPECT_REFUSED(ndrt_load_plugin, nullptr);
  EXPECT_REFUSED(ndrt_array_attach_grad, nullptr, NDRT_GRAD_WRITE, nullptr);
  EXPECT_REFUSED(ndrt_array_grad, nullptr, &out);
  EXPECT_REFUSED(ndrt_array_detach, nullptr, &out);
  EXPECT_REFUSED(ndrt_backward, &none, nullptr, 1, 0);
  EXPECT_REFUSED(ndrt_save, nullptr, nullptr, &x.handle, 1);
  EXPECT_REFUSED(ndrt_load, nullptr, NDRT_CPU, nullptr);
  EXPECT_REFUSED(ndrt_save_as, "x", NDRT_FORMAT_SAFETENSORS, 0, nullptr, &x.handle, 1, nullptr, 1);
  EXPECT_REFUSED(ndrt_file_open, "x", NDRT_CPU, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_file_open_bytes, "x", 1, NDRT_CPU, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_file_format, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_file_metadata, nullptr, nullptr, &count);
  EXPECT_REFUSED(ndrt_file_layout, nullptr, 0, nullptr, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_file_size, nullptr, &count);
  EXPECT_REFUSED(ndrt_file_entry, nullptr, 0, nullptr, nullptr);
  EXPECT_REFUSED(ndrt_file_find, nullptr, "x", &out);
#undef EXPECT_REFUSED
  ndrt_array_free(nullptr);
  ndrt_file_free(nullptr);
  ndrt_text_free(nullptr);
}

TEST(CApiOnCpu, WrongArgumentsAreStatuses) {
  const Array x({1, 2}, {2});
  ndrt_array* out[2] = {};
  const int64_t negative = -1;
  float value = 0;
  const ndrt_attr axis = {"axis", "first"};
  EXPECT_STATUS(ndrt_array_create(nullptr, &negative, 1, NDRT_FLOAT32, NDRT_CPU, out), VALUE, "-1");
  EXPECT_STATUS(ndrt_array_create(nullptr, &negative, 17, NDRT_FLOAT32, NDRT_CPU, out), VALUE, "17");
  EXPECT_STATUS(ndrt_array_create(nullptr, nullptr, 0, NDRT_FLOAT32, -7, out), DEVICE, "gpu(-7)");
  EXPECT_STATUS(ndrt_array_wrap(&value, nullptr, nullptr, 0, NDRT_FLOAT32, NDRT_CPU, 6, nullptr, nullptr, out),
                VALUE, "0x6");
  EXPECT_STATUS(ndrt_array_read(x.handle, NDRT_FLOAT32, &value, sizeof(value)), VALUE, "takes 8 bytes");
  EXPECT_STATUS(ndrt_array_attach_grad(x.handle, 3, nullptr), VALUE, "grad_req 3");
  EXPECT_STATUS(ndrt_invoke("softmax", &x.handle, 1, &axis, 1, out, 1), TYPE,
                "'axis': expected an integer, got 'first'");
  EXPECT_STATUS(ndrt_invoke("clip", &x.handle, 1, nullptr, 0, out, 1), VALUE, "'a_min' is missing");
  EXPECT_STATUS(ndrt_invoke("exp", &x.handle, 1, nullptr, 0, out, 2), VALUE, "1 outputs");
  EXPECT_STATUS(ndrt_set_stream(NDRT_CPU, &value), VALUE, "no streams");
  EXPECT_STATUS(ndrt_set_num_threads(0), VALUE, "1 or more");
  std::thread([] { EXPECT_STREQ(ndrt_last_error(), ""); }).join();
}

TEST(CApiOnCpu, AForeignExceptionStopsAtTheBoundaryAndNewOpsAreListed) {
  register_op({.name = "throws", .forward = [](const Forward&) -> std::vector<NDArray> { throw 7; }});
  EXPECT_STATUS(ndrt_invoke("throws", nullptr, 0, nullptr, 0, nullptr, 0), OTHER, "unknown type");
  size_t count = 0;
  EXPECT_OK(ndrt_list_ops(nullptr, 0, &count));
  std::vector<const char*> names(count);
  EXPECT_OK(ndrt_list_ops(names.data(), count, &count));
  EXPECT_THAT(names, testing::Contains(testing::StrEq("throws")));
  EXPECT_EQ(ndrt_c_api_version(), NDRT_C_API_VERSION);
}

}  // namespace
}  // namespace ndrt::test
