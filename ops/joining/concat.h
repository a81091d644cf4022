#pragma once

// The result of a join is seen as rows, to each of which every input gives some columns.

#include <ndrt/runtime/array_view.h>
#include <ndrt/runtime/execution.h>

#include <span>

namespace ndrt::detail {

struct JoinedPart {
  const void* data;
  std::int64_t end;  ///< The column that follows its last.
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// Parts of one dtype that lie side by side, none of them empty.
struct JoinedParts {
  std::span<const JoinedPart> parts;
  std::byte* out;
  DType dtype;
  std::int64_t rows;
  std::int64_t pitch;
};

// What one launch takes. Its table is an argument of the kernel.
inline constexpr std::size_t kMostJoinedOnGpu = 512;
inline constexpr std::int64_t kMostJoinedElements = 1 << 30;

void join_on_gpu(StreamHandle stream, const JoinedParts& joined);

}  // namespace ndrt::detail
