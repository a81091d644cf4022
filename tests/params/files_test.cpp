#include "tests/support/files.h"

#include <ndrt/ndrt.h>
#include <sys/resource.h>

#include <csignal>
#include <sstream>

#include "runtime/internal/fail.h"
#include "tests/support/devices.h"
#include "tests/support/tensor.h"

namespace ndrt::test {
namespace {

using testing::Each;
using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(Files);

/// The little-endian bytes of some numbers.
template <class... Fields>
std::string pack(Fields... fields) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&fields), sizeof(fields)), ...);
  return bytes;
}

constexpr std::uint32_t kV1 = 0xF993FAC8;
constexpr std::uint32_t kV2 = 0xF993FAC9;
constexpr std::uint32_t kV3 = 0xF993FACA;

std::string header(std::int64_t arrays) { return pack(0x112L, 0L, arrays); }

NamedArrays load_bytes(const std::string& bytes, Context context = cpu()) {
  const TemporaryFolder folder;
  write_bytes(folder / "x.params", bytes);
  return load(folder / "x.params", context);
}

TEST_P(Files, EveryVersionLoadsOnTheContextAskedFor) {
  const std::string on_gpu7 = pack(2, 7, 0, 1.5F, 2.5F);
  const NamedArrays arrays =
      load_bytes(header(7) + pack(1, 2) + on_gpu7 + pack(kV1, 1, 2L) + on_gpu7 + pack(kV2, 0, 1, 2L) + on_gpu7 +
                     pack(kV3, 0, 0, 1, 0, 7, '\2') + pack(0) + pack(kV2, -1, 0) + pack(kV3, -1, -1) + pack(0L),
                 context);
  for (const int i : {0, 1, 2}) {
    EXPECT_THAT(values_of(arrays[i].array), ElementsAre(1.5, 2.5));
    EXPECT_EQ(arrays[i].array.context(), context);
  }
  EXPECT_EQ(arrays[3].array.shape(), Shape{});
  EXPECT_EQ(arrays[3].array.item<int>(), 1);
  for (const int i : {4, 5, 6}) EXPECT_FALSE(arrays[i].array.defined());
}

TEST(V2, WithoutAxesIsAScalarIfItHasStorage) {
  const NamedArrays arrays = load_bytes(header(2) + pack(kV2, 0, 0, 1, 0, 0, 2.5F) + pack(kV2, -1, 0) + pack(0L));
  EXPECT_EQ(arrays[0].array.shape(), Shape{});
  EXPECT_EQ(arrays[0].array.item<float>(), 2.5);
  EXPECT_FALSE(arrays[1].array.defined());
}

TEST_P(Files, AViewIsSavedByItsValuesAsV2OrWithAScalarAsV3) {
  const TemporaryFolder folder;
  const NDArray x = array<std::int8_t>({{1, 2}, {3, 4}}, context);
  save(folder / "x", {{"w", transpose(x)}});
  EXPECT_EQ(read_bytes(folder / "x"),
            header(1) + pack(kV2, 0, 2, 2L, 2L, 1, 0, 5) + "\1\3\2\4" + pack(1L, 1L) + "w");
  save(folder / "x", {x[1], x[{0, 0}]});
  EXPECT_EQ(read_bytes(folder / "x"),
            header(2) + pack(kV3, 0, 1, 2L, 1, 0, 5) + "\3\4" + pack(kV3, 0, 0, 1, 0, 5) + "\1" + pack(0L));
}

TEST_P(Files, OneArrayLoadsAloneFromAnotherFormat) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder / "model.safetensors";
  const NDArray weight = ones({2, 3}, context);
  ndrt::save(path, {{"weight", weight}, {"bias", weight[0]}}, {.metadata = {{"epoch", "3"}}});
  const ndrt::ArrayFile file(path, {.growth = 1000});
  const ndrt::NDArray bias = file.load("bias", context);
  EXPECT_EQ(file.format(), FileFormat::safetensors);
  EXPECT_EQ(file.metadata().at("epoch"), "3");
  EXPECT_EQ(file.entries()[0].shape, Shape({2, 3}));
  EXPECT_EQ(bias.context(), context);
  EXPECT_THAT(values_of(bias), ElementsAre(1, 1, 1));
  EXPECT_ERROR(file.load(2), index, "no entry 2");
  EXPECT_ERROR(ArrayFile(path, {.rank = 1}), format, "'weight'", "the limit is 1");
  std::filesystem::resize_file(path, 20);
  EXPECT_ERROR(file.load(0, context), io, "shrank");
}

TEST_P(Files, BytesAndStreamsLoadUnderTheSameLimits) {
  std::stringstream stream;
  save(stream, {{"w", full({1, 2}, 3, context)}}, {.format = FileFormat::npz});
  std::string text = stream.str();
  const std::span bytes = std::as_bytes(std::span(text));
  EXPECT_THAT(values_of(load(bytes, context).at("w")), ElementsAre(3, 3));
  EXPECT_ERROR(ArrayFile(bytes, {.rank = 1}), format, "<bytes>", "the limit is 1");
  const ArrayFile files[] = {ArrayFile(bytes), ArrayFile(stream)};
  std::ranges::fill(text, 'x');
  stream.str("");
  for (const ArrayFile& file : files) {
    ParameterDict params;
    params.get("w");
    params.load(file, {.ctx = context});
    EXPECT_THAT(values_of(params["w"].data()), ElementsAre(3, 3));
  }
  std::fstream unopened;
  EXPECT_ERROR(save(unopened, {}), io, "cannot write");
  EXPECT_ERROR(ArrayFile{unopened}, io, "never opened");
}

TEST(Saving, AStatusCallsOnlyALackOfMemoryThat) {
  const auto rethrow = [](const auto& exception) {
    const Status status = detail::status_of([&] { throw exception; });
    throw Error(*status.error());
  };
  EXPECT_ERROR(rethrow(std::bad_alloc()), out_of_memory, "out of memory");
  EXPECT_ERROR(rethrow(std::system_error(EIO, std::generic_category(), "disk")), io, "disk");
  EXPECT_ERROR(rethrow(std::logic_error("the host's own")), state, "the host's own");
  EXPECT_ERROR(rethrow(7), state, "unknown type");
}

std::string good_file() { return header(1) + pack(kV2, 0, 2, 1L, 2L, 1, 0, 0, 1.F, 2.F) + pack(1L, 6L) + "weight"; }

TEST(DamagedFiles, ACutAtAnyByteIsFound) {
  ASSERT_EQ(load_bytes(good_file()).at("weight").size(), 2);
  for (std::size_t size = 1; size < good_file().size(); ++size) {
    EXPECT_ERROR(load_bytes(good_file().substr(0, size)), format, "x.params' at byte ", "cut short");
  }
}

TEST(DamagedFiles, TheErrorGivesTheOffsetAndTheCause) {
  const auto patched = [](std::size_t offset, const std::string& bytes) {
    return load_bytes(good_file().replace(offset, bytes.size(), bytes));
  };
  reset_peak_memory(cpu());
  EXPECT_ERROR(patched(16, pack(1L << 60)), format, "at byte 16", "1152921504606846976 arrays");
  EXPECT_ERROR(patched(28, pack(3)), format, "at byte 28", "storage type is 3");
  EXPECT_ERROR(patched(32, pack(1000)), format, "at byte 32", "1000 axes");
  EXPECT_ERROR(patched(36, pack(1L << 40)), format, "at byte 64", "(1099511627776, 2)");
  EXPECT_ERROR(patched(36, pack(1L << 62)), format, "too many elements");
  EXPECT_ERROR(patched(36, pack(-3L)), format, "(-3, 2)");
  EXPECT_ERROR(patched(60, pack(99)), format, "at byte 60", "type flag is 99");
  EXPECT_ERROR(patched(72, pack(2L)), format, "at byte 72", "1 arrays, but 2 names");
  EXPECT_ERROR(patched(80, pack(-1L)), format, "at byte 88", "a name");
  EXPECT_EQ(memory_stats(cpu()).peak_in_use, memory_stats(cpu()).in_use);
}

TEST(ForeignFiles, AreNamedForWhatTheyAre) {
  EXPECT_ERROR(load_bytes(""), format, "empty");
  EXPECT_ERROR(load_bytes("\n<!DOCTYPE html>"), format, "at byte 0", "HTML");
  EXPECT_ERROR(load_bytes("version https://git-lfs.github.com/spec/v1"), format, "Git LFS pointer");
  EXPECT_ERROR(load_bytes("PK\3\4archive/data.pkl"), format, "zip archive that is cut short");
  EXPECT_ERROR(load_bytes("hello"), format, "68 65 6c 6c 6f");
  const TemporaryFolder folder;
  EXPECT_ERROR(load(folder / "absent"), io, "absent", "No such file");
  EXPECT_ERROR(load(folder / "."), io, "not a regular file");
}

TEST(Saving, AFailureLeavesTheOldFileAndNoOther) {
  const TemporaryFolder folder;
  write_bytes(folder / "x", "old");
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit full_disk{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full_disk);
  const Status status = try_save(folder / "x", {{"big", zeros({100000})}});
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  EXPECT_FALSE(status);
  EXPECT_TRUE(status.error() && status.error()->kind() == ErrorKind::io);
  EXPECT_ERROR(save(folder / "x", {{"a", zeros({1})}, {"a", zeros({1})}}), value, "two arrays named 'a'");
  EXPECT_ERROR(save(folder / "absent/x", {zeros({1})}), io, "absent/x", "No such file");
  EXPECT_EQ(read_bytes(folder / "x"), "old");
  EXPECT_EQ(folder.file_count(), 1);
}

TEST(Saving, KeepsALinkAndThePermissions) {
  namespace fs = std::filesystem;
  const TemporaryFolder folder;
  write_bytes(folder / "real", "old");
  fs::permissions(folder / "real", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder / "link");
  save(folder / "link", {ones({1})});
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(load(folder / "real").size(), 1);
  fs::create_symlink("loop", folder / "loop");
  EXPECT_ERROR(save(folder / "loop", {ones({1})}), io, "symbolic links");
  EXPECT_EQ(fs::status(folder / "real").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

ParameterDict make_net(const std::string& prefix, Context context, double value) {
  ParameterDict params(prefix);
  params.get("weight", {2, 3});
  params.get("bias", {2});
  params.initialize(init::Constant(value), context);
  return params;
}

TEST_P(Files, ParametersLoadInPlaceAndPrefixesCanBeExchanged) {
  const TemporaryFolder folder;
  make_net("a_", context, 1).save(folder / "x", {.strip_prefix = "a_"});
  const ParameterDict net = make_net("b_", context, 0);
  const NDArray handle = net["b_weight"].data();
  EXPECT_ERROR(net.load(folder / "x"), value, "restore_prefix \"b_\"");
  net.load(folder / "x", {.restore_prefix = "b_"});
  EXPECT_THAT(values_of(handle), Each(1));
  EXPECT_ERROR(net.save(folder / "x", {.strip_prefix = "a_"}), value, "'b_weight'", "'a_'");
}

TEST_P(Files, AFailedLoadListsEveryMismatchAndChangesNothing) {
  const TemporaryFolder folder;
  const ParameterDict net = make_net("net1_", context, 0);
  make_net("net0_", context, 1).save(folder / "x");
  EXPECT_ERROR(net.load(folder / "x"), value, R"("net1_weight", "net1_bias")", R"("net0_weight", "net0_bias")",
               R"(prefix "net0_" in place of "net1_")");
  save(folder / "x", {{"arg:net1_weight", ones({2, 3})}, {"aux:net1_bias", ones({3}, cpu(), DType::float64)}});
  EXPECT_ERROR(net.load(folder / "x"), value, "has shape (2,), but (3,)", "is float32, but float64");
  write_bytes(folder / "x", read_bytes(folder / "x").substr(0, 120));
  EXPECT_ERROR(net.load(folder / "x"), format, "cut short");
  EXPECT_THAT(values_of(net["net1_weight"].data()), Each(0));
}

TEST_P(Files, LoadOptionsPermitMissingExtraAndOtherDtypes) {
  const TemporaryFolder folder;
  const ParameterDict net = make_net("", context, 0);
  save(folder / "x", {{"bias", ones({2}, cpu(), DType::float16)}, {"other", ones({1})}});
  LoadOptions options{.allow_missing = true, .ignore_extra = true, .cast_dtype = true};
  net.load(folder / "x", options);
  EXPECT_EQ(net["bias"].data().dtype(), DType::float32);
  EXPECT_THAT(values_of(net["bias"].data()), Each(1));
  options.dtype_source = DTypeSource::saved;
  net.load(folder / "x", options);
  EXPECT_EQ(net["bias"].grad().dtype(), DType::float16);
}

TEST_P(Files, AValueThatDoesNotFitChangesNoParameter) {
  const ParameterDict net = make_net("", context, 1e5);
  EXPECT_ERROR(net.cast(DType::float16), value, "'weight'", "6 values that float16 cannot hold");
  net.initialize(init::Zero(), context, {.force_reinit = true});
  net.cast(DType::float16);
  const NDArray large = full({2}, 1e5, context);
  EXPECT_ERROR(net.load_dict({{"weight", ones({2, 3})}, {"bias", large}}, {.cast_dtype = true}), value,
               "would be inf");
  EXPECT_ERROR(net["bias"].set_data(large), value, "would be inf");
  EXPECT_ERROR(net.initialize(init::Constant(1e5), context, {.force_reinit = true}), value, "would be inf");
  for (const Parameter& parameter : net) EXPECT_THAT(values_of(parameter.data()), Each(0));
}

TEST_P(Files, ADeferredParameterCannotBeSavedButLoadFixesItsShape) {
  const TemporaryFolder folder;
  for (const bool initialized : {false, true}) {
    ParameterDict params;
    const Parameter weight = params.get("weight", {4, 0}, {.allow_deferred_init = true});
    if (initialized) {
      params.initialize({}, context);
      EXPECT_ERROR(params.save(folder / "y"), deferred, "'weight'", "load it");
    }
    EXPECT_FALSE(params.try_save(folder / "y"));
    save(folder / "x", {{"weight", ones({4, 8})}});
    params.load(folder / "x", {.ctx = context});
    EXPECT_EQ(weight.shape(), Shape({4, 8}));
    EXPECT_EQ(weight.grad().context(), context);
    EXPECT_THAT(values_of(weight.data()), Each(1));
  }
  EXPECT_EQ(folder.file_count(), 1);
}

}  // namespace
}  // namespace ndrt::test
