// A libFuzzer target for RecordIO. At any offset, any file gives a record that lies inside it, or is refused as
// damaged. Any content comes back as it was written.

#include <ndrt/data/recordio.h>
#include <ndrt/runtime/error.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

namespace {

using namespace ndrt;

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << what << '\n';
  std::abort();
}

template <class Read>
void read_or_refuse(const Read& read) try {
  read();
} catch (const Error& error) {
  require(error.kind() == ErrorKind::format, error.what());
}

void check_as_file(const std::string& path, std::int64_t size) {
  RecordReader reader(path);
  const auto check = [&](const RecordLocation& record) {
    require(record.offset >= 0 && record.offset + record.size < record.end && record.end <= size,
            "a record is outside the file");
    require(std::ssize(reader.read(record)) == record.size, "a record has another size");
  };
  read_or_refuse([&] {
    while (const std::optional<RecordLocation> record = reader.next()) check(*record);
  });
  // As a wrong index would have them.
  for (const std::int64_t offset : {INT64_MIN, INT64_MAX, size, size - 8, size / 2, size / 8 * 4, size % 32})
    read_or_refuse([&] { check(reader.locate(offset)); });
}

void check_as_content(const std::string& path, std::string_view content) {
  RecordWriter writer(path);
  writer.write(content);
  const std::int64_t second = writer.write(content);
  RecordReader reader(path);
  require(reader.locate(0).end == second && reader.locate(second).end == writer.tell(), "a record ends elsewhere");
  require(reader.read(reader.locate(second)) == content, "a record came back changed");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("records", MFD_CLOEXEC);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  const auto bytes = static_cast<std::int64_t>(size);
  require(ftruncate(file, 0) == 0 && pwrite(file, data, size, 0) == bytes, "the input cannot be written");
  check_as_file(path, bytes);
  check_as_content(path, {reinterpret_cast<const char*>(data), size});
  return 0;
}
