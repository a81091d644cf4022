#include <gtest/gtest.h>
#include <ndrt/data/recordio.h>
#include <ndrt/runtime/error.h>

#include "tests/support/files.h"

namespace ndrt {
namespace {

TEST(RecordIo, RecordsComeBackInOrderAndByOffset) {
  const test::TemporaryFolder folder;
  const std::string split = "head\x0a\x23\xd7\xce tail";
  RecordWriter writer(folder / "a.rec");
  EXPECT_EQ(writer.write("first"), 0);
  const std::int64_t offset = writer.write(split);

  RecordReader reader(folder / "a.rec");
  std::vector<std::string> records;
  while (const std::optional<RecordLocation> record = reader.next()) records.push_back(reader.read(*record));
  EXPECT_EQ(records, (std::vector<std::string>{"first", split}));
  EXPECT_EQ(reader.tell(), writer.tell());
  EXPECT_EQ(reader.read(reader.locate(offset)), split);

  char too_small[4];
  EXPECT_THROW(reader.read(reader.locate(offset), too_small), Error);
  EXPECT_THROW(reader.locate(offset + 4), Error);
}

}  // namespace
}  // namespace ndrt
