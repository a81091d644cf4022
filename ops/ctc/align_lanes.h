#pragma once

// The inner loop of the CPU's sweeps. Each lane of a vector has a run of positions to itself, so that a position's
// neighbour is in the same lane of the vector before. It uses the compiler's vector types, since no compiler makes
// this of scalar loops.

#include <ndrt/runtime/detail/bits.h>

#include <cstdint>
#include <cstring>
#include <limits>

namespace ndrt::detail::ctc {

inline constexpr int kLanes = 4;
/// A position stays in registers for this many frames.
inline constexpr int kFramesAtOnce = 4;

/// A position for each lane.
struct alignas(32) LanePositions {
  using Doubles = double __attribute__((vector_size(8 * kLanes)));
  using Flags = std::int64_t __attribute__((vector_size(8 * kLanes)));

  Doubles blanks;
  Doubles labels;
  Flags repeats;                   ///< -1 where the label is that of the position before.
  std::int64_t emissions[kLanes];  ///< Where the label's are in the table.
};

/// States::advance for kFramesAtOnce frames, without back-pointers. A label's emissions for them lie side by side
/// in `table`. With each frame, one more position from `begin` on becomes wrong for lack of its neighbour.
inline void advance_lanes(LanePositions* begin, const LanePositions* end, const double* table,
                          const double* blank_emissions) {
  using Doubles = LanePositions::Doubles;
  using Pair = double __attribute__((vector_size(16)));
  Doubles before[kFramesAtOnce];
  Doubles blank_emitted[kFramesAtOnce];
  for (int frame = 0; frame < kFramesAtOnce; ++frame) {
    before[frame] = Doubles{} - std::numeric_limits<double>::infinity();
    blank_emitted[frame] = Doubles{} + blank_emissions[frame];
  }
  for (LanePositions* own = begin; own != end; ++own) {
    Doubles blanks = own->blanks;
    Doubles labels = own->labels;
    const auto advance = [&](int frame, const Doubles& emitted) {
      const Doubles into_blank = blanks > before[frame] ? blanks : before[frame];
      const Doubles into_label = own->repeats < 0 ? blanks : into_blank;
      before[frame] = labels;
      labels = (labels > into_label ? labels : into_label) + emitted;
      blanks = into_blank + blank_emitted[frame];
    };
#pragma GCC unroll 4
    for (int frame = 0; frame < kFramesAtOnce; frame += 2) {
      // Two frames of each lane are turned, which takes half the loads of a gather.
      const auto pair = [&](int lane) {
        Pair two;
        std::memcpy(&two, table + own->emissions[lane] + frame, sizeof two);
        return two;
      };
      const Doubles even = __builtin_shufflevector(pair(0), pair(2), 0, 1, 2, 3);
      const Doubles odd = __builtin_shufflevector(pair(1), pair(3), 0, 1, 2, 3);
      advance(frame, __builtin_shufflevector(even, odd, 0, 4, 2, 6));
      advance(frame + 1, __builtin_shufflevector(even, odd, 1, 5, 3, 7));
    }
    own->blanks = blanks;
    own->labels = labels;
  }
}

}  // namespace ndrt::detail::ctc
