#include <ndrt/c_api.h>
#include <ndrt/decoding/language_model.h>
#include <ndrt/runtime/placeholder.h>

#include "tests/support/devices.h"
#include "tests/support/files.h"

namespace ndrt::test {
namespace {

using testing::HasSubstr;

class LanguageModels : public testing::Test {
 protected:
  LanguageModels() {
    write_bytes(arpa,
                "\\data\\\nngram 1=3\nngram 2=1\n"
                "\\1-grams:\n-99 <s> -0.5\n-1 </s>\n-2 hello -0.25\n"
                "\\2-grams:\n-0.125 <s> hello\n\\end\\\n");
  }
  ~LanguageModels() override { ndrt_language_model_free(handle); }

  TemporaryFolder folder;
  std::filesystem::path arpa = folder / "model.arpa";
  std::filesystem::path saved = folder / "model.safetensors";
  ndrt_language_model* handle = nullptr;
};

TEST_F(LanguageModels, AreSavedAndLoadedAlsoWhereOpsGivePlaceholders) {
  const PlaceholderScope nothing_runs;
  ndrt::LanguageModel::load(arpa).save(saved);
  const ndrt::LanguageModel model = ndrt::LanguageModel::load(saved);
  const double log10_probability = model.score("hello");
  EXPECT_EQ(log10_probability, -0.125 - 0.25 - 1);
  EXPECT_EQ(model.find("<unk>"), 3);
  EXPECT_EQ(model.find("Hello"), std::nullopt);
  EXPECT_ERROR(model.word(4), index, "there is no word 4");
}

TEST_F(LanguageModels, WorkFromC) {
  ASSERT_EQ(ndrt_language_model_load(arpa.c_str(), &handle), NDRT_OK);
  std::int32_t number = 0;
  EXPECT_EQ(ndrt_language_model_order(handle, &number), NDRT_OK);
  EXPECT_EQ(number, 2);
  EXPECT_EQ(ndrt_language_model_num_words(handle, &number), NDRT_OK);
  EXPECT_EQ(number, 4);
  EXPECT_EQ(ndrt_language_model_find(handle, "world", &number), NDRT_OK);
  EXPECT_EQ(number, -1);
  EXPECT_EQ(ndrt_language_model_find(handle, "hello", &number), NDRT_OK);
  const char* word = nullptr;
  std::size_t size = 0;
  ASSERT_EQ(ndrt_language_model_word(handle, number, &word, &size), NDRT_OK);
  EXPECT_EQ(std::string(word, size), "hello");

  double score = 0;
  EXPECT_EQ(ndrt_language_model_score(handle, "hello", NDRT_SCORE_NO_EOS, &score), NDRT_OK);
  EXPECT_EQ(score, -0.125);
  EXPECT_EQ(ndrt_language_model_score(handle, "hello", NDRT_SCORE_NO_BOS, &score), NDRT_OK);
  EXPECT_EQ(score, -2 - 0.25 - 1);
  EXPECT_EQ(ndrt_language_model_save(handle, saved.c_str()), NDRT_OK);
  EXPECT_EQ(LanguageModel::load(saved).score("hello", false), score);

  EXPECT_EQ(ndrt_language_model_score(handle, "hello", 4, &score), NDRT_ERROR_VALUE);
  EXPECT_EQ(ndrt_language_model_score(nullptr, "hello", 0, &score), NDRT_ERROR_VALUE);
  EXPECT_EQ(ndrt_language_model_word(handle, -1, &word, &size), NDRT_ERROR_INDEX);
}

TEST_F(LanguageModels, TellCWhichLineIsDamaged) {
  write_bytes(arpa, "\\data\\\nngram 1=1\n\\1-grams:\nhello -1\n\\end\\\n");
  EXPECT_EQ(ndrt_language_model_load(arpa.c_str(), &handle), NDRT_ERROR_FORMAT);
  EXPECT_THAT(ndrt_last_error(), HasSubstr("at line 4"));
  EXPECT_EQ(handle, nullptr);
}

}  // namespace
}  // namespace ndrt::test
