// What ndrt.recordio, ndrt.image and the data loader stand on.

#include <ndrt/data/recordio.h>

#include <forward_list>

#include "data/internal/resize_image.h"
#include "ops/internal/random_stream.h"
#include "python_bindings/src/convert.h"
#include "runtime/internal/pinned.h"
#include "runtime/internal/serial_scope.h"

namespace ndrt::python {
namespace {

thread_local std::forward_list<detail::RandomStreamScope> random_streams;

nb::bytes content_of(const RecordReader& reader, const RecordLocation& record) {
  auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, record.size));
  if (!bytes.is_valid()) throw nb::python_error();
  const std::span content(PyBytes_AS_STRING(bytes.ptr()), record.size);
  without_gil([&] { reader.read(record, content); });
  return bytes;
}

std::optional<nb::bytes> read_next(RecordReader& reader) {
  const std::optional<RecordLocation> record = without_gil([&] { return reader.next(); });
  return record ? std::optional(content_of(reader, *record)) : std::nullopt;
}

nb::bytes read_at(RecordReader& reader, std::int64_t offset) {
  const RecordLocation record = without_gil([&] { return reader.locate(offset); });
  reader.seek(record.end);
  return content_of(reader, record);
}

std::vector<std::int64_t> remaining_offsets(RecordReader& reader) {
  std::vector<std::int64_t> offsets;
  while (const std::optional<RecordLocation> record = reader.next()) offsets.push_back(record->offset);
  return offsets;
}

}  // namespace

void bind_data(nb::module_ module) {
  nb::class_<RecordReader>(module, "RecordReader")
      .def(nb::init<const std::filesystem::path&>(), ReleasesGil())
      .def("read", read_next)
      .def("read_at", read_at)
      .def("remaining_offsets", remaining_offsets, ReleasesGil())
      .def("seek", &RecordReader::seek)
      .def("tell", &RecordReader::tell);
  // It keeps the GIL, so that threads take turns.
  nb::class_<RecordWriter>(module, "RecordWriter")
      .def(nb::init<const std::filesystem::path&>())
      .def("write", [](RecordWriter& writer,
                       const nb::bytes& content) { return writer.write({content.c_str(), content.size()}); })
      .def("tell", &RecordWriter::tell);

  module.def(
      "resize_image",
      [](const NDArray& image, std::int64_t height, std::int64_t width, int method) {
        return detail::resize_image(image, height, width, static_cast<detail::Interpolation>(method));
      },
      ReleasesGil());
  module.def("empty_pinned", [](nb::handle shape, nb::handle dtype, Context gpu) {
    return without_gil([gpu, extents = to_shape(shape), type = to_dtype(dtype)] {
      return detail::cuda::empty_pinned(extents, type, gpu);
    });
  });

  module.def("make_thread_serial", [] { static thread_local const detail::SerialScope for_good; });
  module.def("take_child_seed", detail::take_child_seed);
  module.def("enter_random_stream", [](std::uint64_t seed) { random_streams.emplace_front(seed); });
  module.def("leave_random_stream", [] {
    if (!random_streams.empty()) random_streams.pop_front();
  });
}

}  // namespace ndrt::python
