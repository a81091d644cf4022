#include <algorithm>
#include <cmath>
#include <limits>

#include "params/src/file_tools/tools.h"
#include "params/src/files/loading.h"
#include "params/src/files/saving.h"
#include "params/src/text.h"
#include "runtime/src/fail.h"

namespace ndrt::inline v1::detail {
namespace {

bool takes_dtype(const FileEntry& entry, DType dtype) {
  return entry.defined && entry.dtype != DType::bool_ && is_floating(entry.dtype) == is_floating(dtype);
}

/// The least magnitude that becomes infinite, or that an integer dtype cannot hold.
double ceiling_of(DType dtype) {
  switch (dtype) {
    case DType::float16: return 65520;
    case DType::bfloat16: return 0x1.ffp127;
    case DType::float32: return 0x1.ffffffp127;
    case DType::float64: return std::numeric_limits<double>::infinity();
    default: return visit_dtype(dtype, []<class T>(T) { return std::ldexp(1.0, std::numeric_limits<T>::digits); });
  }
}

std::int64_t count_out_of_range(const NDArray& array, DType dtype) {
  const double ceiling = ceiling_of(dtype);
  if (array.dtype() == dtype || (is_floating(dtype) && ceiling_of(array.dtype()) <= ceiling)) return 0;
  const double floor = visit_dtype(dtype, [&]<class T>(T) {
    if (is_floating(dtype)) return std::nextafter(-ceiling, 0.0);
    return std::is_signed_v<T> ? -ceiling : 0.0;
  });
  std::int64_t count = 0;
  Slabs slabs(array, DType::float64);
  for (NDArray slab = slabs.next(); slab.defined(); slab = slabs.next()) {
    count += std::ranges::count_if(std::span(slab.data<double>(), slab.size()), [&](double value) {
      return std::isfinite(value) && (value < floor || value >= ceiling);
    });
  }
  return count;
}

}  // namespace

Converted convert_file(const OpenFile& file, const std::filesystem::path& out, const Conversion& conversion,
                       const Progress& progress) {
  const ChosenArrays chosen = choose(file, conversion.naming);
  refuse_idle_steps(chosen.idle_steps);
  Converted result{chosen.indices.size(), format_to_write(out, conversion.options)};
  if (result.format == FileFormat::mxnet && !conversion.options.format && out.extension() != ".params") {
    fail(ErrorKind::value,
         "the name {} does not tell the format: end it in .params, .npz, .npy or .safetensors, or give --format",
         quote(out.string()));
  }
  Outgoing outgoing{.has_names = file.has_names || chosen.is_renamed, .options = conversion.options};
  if (result.format == FileFormat::safetensors) {
    outgoing.options.metadata.insert(file.metadata.begin(), file.metadata.end());
  } else if (!file.metadata.empty()) {
    result.warnings.emplace_back("the metadata was left out: only safetensors has it");
  }

  Meter meter(progress);
  bool dtype_is_used = false;
  for (std::size_t i = 0; i < chosen.indices.size(); ++i) {
    FileEntry& entry = outgoing.entries.emplace_back(file.entries[chosen.indices[i]]);
    entry.name = chosen.names[i];
    meter.expect(entry);
    if (!conversion.dtype || !takes_dtype(entry, *conversion.dtype)) continue;
    entry.nbytes = entry.nbytes / itemsize(entry.dtype) * itemsize(*conversion.dtype);
    entry.dtype = *conversion.dtype;
    dtype_is_used = true;
  }
  if (conversion.dtype && !dtype_is_used) {
    fail(ErrorKind::value, "{} is given to the {} arrays only, and there are none", *conversion.dtype,
         is_floating(*conversion.dtype) ? "floating" : "integer");
  }

  const EntryBuffer buffer(file, chosen.indices);
  outgoing.advance = [&](std::int64_t elements) { meter.advance(elements); };
  outgoing.fetch = [&](std::size_t i) {
    const FileEntry& entry = outgoing.entries[i];
    NDArray array = buffer.load(chosen.indices[i]);
    if (const std::int64_t count = count_out_of_range(array, entry.dtype))
      result.warnings.push_back(
          fmt::format("{} has {} beyond the range of {}", quote(entry.name), counted(count, "value"), entry.dtype));
    return array;
  };
  write_file(out, outgoing);
  return result;
}

}  // namespace ndrt::inline v1::detail
