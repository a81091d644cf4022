#include <ndrt/c_api.h>
#include <ndrt/decoding/beam_search.h>
#include <ndrt/runtime/from_host.h>

#include <cmath>
#include <fstream>

#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kArpa = "\\data\\\nngram 1=4\n\n\\1-grams:\n-99\t<s>\n-1\t</s>\n-0.5\ta\n-3\tb\n\n\\end\\\n";
constexpr const char* kTokens[] = {"a", "b", "/", "_"};
/// "a", the separator, and "b" a little likelier than "a".
constexpr float kLogits[] = {20, 0, 0, 0, 0, 0, 20, 0, 19.5F, 20, 0, 0};

TEST(BeamSearch, AModelOutweighsASmallDifferenceInSound) {
  const TemporaryFolder folder;
  std::ofstream(folder / "model.arpa") << kArpa;
  const NDArray emissions = borrow(kLogits, {3, 4});

  const LanguageModel model = LanguageModel::load(folder / "model.arpa");
  const BeamSearch search({"a", "b", " ", "_"}, {.blank = -1, .language_model = model});
  const Hypotheses found = search.decode(emissions, {.beam_width = 16, .n_best = 2});

  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].text, "a a");
  EXPECT_EQ(found[1].text, "a b");
  EXPECT_NEAR(found[0].lm_score, -2 * std::log(10), 1e-6);
}

class CBeamSearch : public testing::Test {
 protected:
  CBeamSearch() {
    const int64_t shape[] = {3, 4};
    EXPECT_EQ(ndrt_array_create(kLogits, shape, 2, NDRT_FLOAT32, NDRT_CPU, &emissions), NDRT_OK);
  }
  ~CBeamSearch() override {
    ndrt_decoding_free(decoding);
    ndrt_decoder_free(decoder);
    ndrt_array_free(emissions);
  }

  ndrt_status create(const ndrt_language_model* model, const ndrt_word_scorer* scorer) {
    const ndrt_attr options[] = {{"blank", "-1"}, {"separator", "/"}, {"unit", "word"}};
    return ndrt_decoder_create(kTokens, 4, model, scorer, options, 3, &decoder);
  }

  ndrt_status decode(const std::vector<ndrt_attr>& options) {
    ndrt_decoding_free(decoding);
    return ndrt_decoder_decode(decoder, emissions, nullptr, options.data(), options.size(), &decoding);
  }

  std::span<const ndrt_hypothesis> hypotheses() const {
    const ndrt_hypothesis* first = nullptr;
    size_t count = 0;
    EXPECT_EQ(ndrt_decoding_hypotheses(decoding, 0, &first, &count), NDRT_OK) << ndrt_last_error();
    return {first, count};
  }

  ndrt_array* emissions = nullptr;
  ndrt_decoder* decoder = nullptr;
  ndrt_decoding* decoding = nullptr;
};

TEST_F(CBeamSearch, ResultsHaveTheirPartsAndOutliveTheDecoder) {
  const TemporaryFolder folder;
  const std::string path = folder / "model.arpa";
  std::ofstream(path) << kArpa;
  ndrt_language_model* model = nullptr;
  ASSERT_EQ(ndrt_language_model_load(path.c_str(), &model), NDRT_OK) << ndrt_last_error();
  ASSERT_EQ(create(model, nullptr), NDRT_OK) << ndrt_last_error();
  ndrt_language_model_free(model);
  ASSERT_EQ(decode({{"n_best", "2"}, {"alpha", "1"}, {"beta", "0.25"}, {"hotword", "a b"}}), NDRT_OK);
  ndrt_decoder_free(std::exchange(decoder, nullptr));
  ASSERT_EQ(hypotheses().size(), 2);
  const ndrt_hypothesis& best = hypotheses()[0];
  EXPECT_STREQ(best.text, "a b");
  EXPECT_THAT(std::vector(best.labels, best.labels + best.num_labels), ElementsAre(0, 2, 1));
  EXPECT_NEAR(best.score, best.ctc_score - 4.5 * std::log(10) + 0.5 + 10, 1e-6);
  ASSERT_EQ(best.num_words, 2);
  EXPECT_STREQ(best.words[1].text, "b");
  EXPECT_EQ(best.words[1].start, 2);
  EXPECT_NEAR(best.words[1].confidence, 1 / (1 + std::exp(-0.5)), 1e-5);
}

TEST_F(CBeamSearch, AStreamTakesChunksAndAScorer) {
  int failure = 0;
  const auto score = [](void* user, const char* const*, size_t, const char* word, double* log10_probability,
                        int* is_unknown) {
    *log10_probability = -1;
    *is_unknown = word[0] == 'b' ? 1 : 0;
    return *static_cast<int*>(user);
  };
  const ndrt_word_scorer scorer{score, &failure, 2};
  ASSERT_EQ(create(nullptr, &scorer), NDRT_OK);
  ndrt_decoding_stream* stream = nullptr;
  ASSERT_EQ(ndrt_decoding_stream_create(decoder, nullptr, 0, &stream), NDRT_OK);
  EXPECT_EQ(ndrt_decoding_stream_feed(stream, emissions), NDRT_OK);
  EXPECT_EQ(ndrt_decoding_stream_feed(stream, emissions), NDRT_OK);
  EXPECT_EQ(ndrt_decoding_stream_result(stream, &decoding), NDRT_OK);
  ndrt_decoding_stream_free(stream);
  ASSERT_EQ(hypotheses().size(), 1);
  EXPECT_STREQ(hypotheses()[0].text, "a a a");
  failure = 7;
  EXPECT_EQ(decode({}), NDRT_ERROR_STATE);
  EXPECT_THAT(ndrt_last_error(), HasSubstr("the scorer returned 7"));
}

TEST_F(CBeamSearch, MistakesGiveAStatusAndNoHandle) {
  EXPECT_EQ(decode({}), NDRT_ERROR_VALUE);
  ASSERT_EQ(create(nullptr, nullptr), NDRT_OK);
  EXPECT_EQ(decode({{"hotwords", "a"}}), NDRT_ERROR_NOT_FOUND);
  EXPECT_THAT(ndrt_last_error(), HasSubstr("did you mean 'hotword'"));
  EXPECT_EQ(decode({{"beam_width", "wide"}}), NDRT_ERROR_TYPE);
  EXPECT_THAT(ndrt_last_error(), HasSubstr("beam_width"));
  EXPECT_EQ(decoding, nullptr);
  ASSERT_EQ(decode({{"token_floor", "-inf"}, {"word_times", "false"}}), NDRT_OK) << ndrt_last_error();
  const ndrt_hypothesis* first = nullptr;
  size_t count = 0;
  EXPECT_EQ(ndrt_decoding_hypotheses(decoding, 1, &first, &count), NDRT_ERROR_INDEX);
}

}  // namespace
}  // namespace ndrt::test
