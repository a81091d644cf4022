#include "params/internal/files/saving.h"

#include <cstdio>
#include <set>
#include <tuple>

#include "params/internal/files/open_file.h"
#include "runtime/internal/array_impl.h"

namespace ndrt::detail {
namespace {

void check_fit(const Outgoing& arrays, FileFormat format) {
  if (!arrays.options.metadata.empty() && format != FileFormat::safetensors)
    fail(ErrorKind::value, "cannot save metadata as {}: only safetensors has it", to_string(format));
  if (arrays.options.compress && format != FileFormat::npz)
    fail(ErrorKind::value, "cannot compress {}: only npz can be", to_string(format));
  std::set<std::string_view> seen;
  for (std::size_t i = 0; i < arrays.entries.size(); ++i) {
    const FileEntry& entry = arrays.entries[i];
    if (arrays.has_names && !seen.insert(entry.name).second)
      fail(ErrorKind::value, "cannot save two arrays named {}", quote(entry.name));
    if (!entry.defined && format != FileFormat::mxnet)
      fail(ErrorKind::value, "cannot save {} as {}: it has no values; leave it out", quote(arrays.label(i)),
           to_string(format));
  }
}

/// The reader's limits guard against strangers' files, but a file that the user saves can exceed them too. The save
/// has succeeded, so this only warns.
void warn_unless_it_loads(const std::filesystem::path& path) noexcept {
  std::ignore = status_of([&] {
    try {
      const OpenFile file(path, file_limits());
      file.check_loadable(indices_below(file.entries.size()));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::format) warn(fmt::format("saved, but a load will say: {}", error.what()));
    }
  });
}

void write_to_standard_output(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0)
    fail_with_errno("write", "<stdout>");
}

/// `target` is a path, or what pushes to a stream.
void write_as(FileFormat format, const auto& target, const Outgoing& arrays) {
  check_fit(arrays, format);
  AtomicFile file(target);
  const OwnPoolScope own_pool;
  switch (format) {
    case FileFormat::mxnet: write_mxnet(file, arrays); break;
    case FileFormat::npz: write_npz(file, arrays); break;
    case FileFormat::npy: write_npy(file, arrays); break;
    case FileFormat::safetensors: write_safetensors(file, arrays); break;
    default: fail(ErrorKind::value, "there is no file format {}", static_cast<int>(format));
  }
  file.commit();
}

}  // namespace

std::string Outgoing::key(std::size_t index) const {
  if (!has_names) return fmt::format("arr_{}", index);
  const std::string& name = entries[index].name;
  if (!is_utf8(name)) {
    fail(ErrorKind::value, "cannot save {} in this format: the name is not UTF-8; rename it, or use MXNet's format",
         quote(name));
  }
  return name;
}

std::span<const std::byte> OutgoingBytes::next() {
  try {
    slab_ = slabs_.next();
    if (slab_.defined() && arrays_.on_slab) arrays_.on_slab(index_, slab_);
  } catch (const Error& error) {
    fail(error.kind(), "cannot save {}, so the file was not changed: {}", quote(arrays_.label(index_)),
         error.what());
  }
  if (!slab_.defined()) return {};
  return {address(view_of(slab_)), static_cast<std::size_t>(slab_.nbytes())};
}

void write_elements(AtomicFile& file, const Outgoing& arrays, std::size_t index) {
  OutgoingBytes elements(arrays, index);
  for (auto bytes = elements.next(); !bytes.empty(); bytes = elements.next())
    file.write(bytes.data(), std::ssize(bytes));
}

FileFormat format_to_write(const std::filesystem::path& path, const FileOptions& options) {
  if (options.format) return *options.format;
  const std::string extension = lower_case(path.extension().string());
  for (const FileFormat format : {FileFormat::npz, FileFormat::npy, FileFormat::safetensors}) {
    if (extension == '.' + to_string(format)) return format;
  }
  return FileFormat::mxnet;
}

void write_file(const std::filesystem::path& path, const Outgoing& arrays) {
  if (path == kStandardStream) return write_stream(write_to_standard_output, arrays);
  write_as(format_to_write(path, arrays.options), path, arrays);
  warn_unless_it_loads(path);
}

void write_stream(const AtomicFile::Push& push, const Outgoing& arrays) {
  write_as(format_to_write({}, arrays.options), push, arrays);
}

}  // namespace ndrt::detail
