// The typed functions for wildcards, tokens and words. test_alignment.py checks their values at length.

#include <ndrt/ndrt.h>

#include "tests/support/devices.h"

namespace ndrt::test {
namespace {

using testing::ElementsAre;

NDRT_SUITE_ON_EACH_DEVICE(CtcSpans);

TEST_P(CtcSpans, LeadFromEmissionsToWords) {
  const NDArray logits = 9 * one_hot(array(std::vector{2, 2, 0, 3, 1, 2}, {6, 1}, context), 4);
  const CtcTokens heard = ctc_greedy_decode_with_times(logits);
  EXPECT_THAT(heard.spans.to_vector<int>(), ElementsAre(0, 2, 3, 4, 4, 5, 5, 6, -1, -1, -1, -1));

  const CtcWords words = ctc_merge_words(heard.labels, heard.spans, heard.label_scores, {.separator = 1});
  EXPECT_EQ(words.lengths.item<int>(), 2);
  EXPECT_THAT((words.positions[{0, Slice{0, 2}}].to_vector<int>()), ElementsAre(0, 2, 3, 4));
  EXPECT_THAT((words.spans[{0, Slice{0, 2}}].to_vector<int>()), ElementsAre(0, 4, 5, 6));

  const CtcAlignment aligned = ctc_align(logits, array(std::vector{4, 1, 2}, {1, 3}, context), {}, 4);
  EXPECT_THAT(aligned.path.to_vector<int>(), ElementsAre(4, 4, 4, 4, 1, 2));
  EXPECT_THAT(ctc_merge_tokens(aligned.path, aligned.frame_scores, 1).labels.to_vector<int>(),
              ElementsAre(4, 2, -1, -1, -1, -1));
}

}  // namespace
}  // namespace ndrt::test
