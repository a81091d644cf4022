#include "gluon/trainer/destinations.h"

#include <algorithm>

#include "ops/internal/tape.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail {

void check_destinations(const char* call, Arrays arrays) {
  std::vector<std::pair<const std::byte*, std::size_t>> starts;
  starts.reserve(arrays.size());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!arrays[i].defined()) fail(ErrorKind::value, "{}: array {} is undefined", call, i);
    check_writable(arrays[i]);
    check_write_while_recording(arrays[i], false);
    if (arrays[i].size() > 0 && arrays[i].is_dense()) starts.emplace_back(address(view_of(arrays[i])), i);
  }
  // Dense arrays are changed where they lie. The others are copied first.
  std::ranges::sort(starts);
  for (std::size_t k = 1; k < starts.size(); ++k) {
    if (starts[k].first < starts[k - 1].first + arrays[starts[k - 1].second].nbytes()) {
      fail(ErrorKind::value, "{}: arrays {} and {} share memory; list each once", call, starts[k - 1].second,
           starts[k].second);
    }
  }
}

}  // namespace ndrt::detail
