#include "params/internal/files/stored_array.h"

#include <ndrt/runtime/detail/cpu.h>

#include "params/internal/files/slabs.h"
#include "runtime/internal/array_impl.h"
#include "runtime/internal/layout.h"

namespace ndrt::detail {
namespace {

std::int64_t row_size(const Shape& shape) { return checked_size({shape.begin() + 1, shape.end()}); }

}  // namespace

bool StoredArray::comes_in_slabs() const {
  if (entry().storage == StorageType::dense) return true;
  return !first && !is_transposed() && row_size(shape) <= kSlabElements && has_rows_in_order(*file, index);
}

NDArray StoredArray::within(const NDArray& whole) const {
  return first ? make_view(whole, shape, dense_strides(shape), *first) : whole;
}

StoredReader::StoredReader(const StoredArray& array)
    : file_(*array.file), rest_(file_.stored[array.index].values), left_(checked_size(array.shape)) {
  if (array.entry().storage != StorageType::dense) {
    row_size_ = row_size(array.shape);
    sparse_.emplace(file_, array.index);
    return;
  }
  rest_.offset += array.first.value_or(0) * itemsize(rest_.dtype);
  rest_.count = left_;
  if (rest_.member >= 0) member_.emplace(file_, rest_);
}

void StoredReader::read(const NDArray& slab) {
  std::byte* const destination = address(view_of(slab));
  const std::int64_t width = itemsize(rest_.dtype);
  if (sparse_) {
    if (slab.size() > 0) sparse_->read(destination, slab.size() / row_size_);
  } else if (member_) {
    member_->read(destination, slab.size());
  } else {
    parallel_for(slab.size(), grain_for(1), [&](std::int64_t begin, std::int64_t end) {
      Part share = rest_;
      share.offset += begin * width;
      PartReader(file_, share).read(destination + begin * width, end - begin);
    });
    rest_.offset += slab.size() * width;
  }
  left_ -= slab.size();
  if (left_ == 0) file_.holder_of(rest_).require_unchanged();
}

}  // namespace ndrt::detail
