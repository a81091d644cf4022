#include "ops/engine/rows/cpu_tiles.h"

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <vector>

#include "ops/internal/promotion.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

/// One axis of a tile, with its strides in the array and in the buffer.
struct BoxAxis {
  std::int64_t extent;
  std::int64_t in_array;
  std::int64_t in_buffer;
};

using Box = std::array<BoxAxis, 3>;

template <class To, class From>
void copy_line(To* to, std::int64_t to_stride, const From* from, std::int64_t from_stride, std::int64_t count) {
  if constexpr (!std::is_same_v<To, From>) {
    if (to_stride == 1 && from_stride == 1) {
      return vectorized([=] {
        for (std::int64_t i = 0; i < count; ++i) to[i] = convert<To>(from[i]);
      });
    }
  }
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i, to += to_stride, from += from_stride) *to = convert<To>(*from);
}

/// The longest axis of `box` comes first.
template <class T>
void move_box(T* array, Compute<T>* buffer, const Box& box, bool gathers) {
  const auto& [a, b, c] = box;
  constexpr std::int64_t kEdge = 16 / sizeof(T);
  if (!kIsHalf<T> && c.extent == 1 && b.extent >= kEdge) {
    // The transposing copy has vector code for whole squares, so the last squares overlap those before them.
    const auto move = [&](std::int64_t first, std::int64_t count) {
      const BoxAxis some{count, box[1].in_array, box[1].in_buffer};
      const bool is_along_columns = (gathers ? box[0].in_buffer : box[0].in_array) == 1;
      const BoxAxis& columns = is_along_columns ? box[0] : some;
      const BoxAxis& rows = is_along_columns ? some : box[0];
      const Tile in_array{reinterpret_cast<std::byte*>(array + first * some.in_array), dtype_of<T>,
                          columns.in_array, rows.in_array};
      const Tile in_buffer{reinterpret_cast<std::byte*>(buffer + first * some.in_buffer), dtype_of<T>,
                           columns.in_buffer, rows.in_buffer};
      copy_tile(gathers ? in_buffer : in_array, gathers ? in_array : in_buffer, columns.extent, rows.extent);
    };
    move(0, b.extent / kEdge * kEdge);
    if (b.extent % kEdge != 0) move(b.extent - kEdge, kEdge);
    return;
  }
  for (std::int64_t k = 0; k < c.extent; ++k) {
    for (std::int64_t j = 0; j < b.extent; ++j) {
      T* elements = array + j * b.in_array + k * c.in_array;
      Compute<T>* buffered = buffer + j * b.in_buffer + k * c.in_buffer;
      gathers ? copy_line(buffered, a.in_buffer, elements, a.in_array, a.extent)
              : copy_line(elements, a.in_array, buffered, a.in_buffer, a.extent);
    }
  }
}

/// One thread's way through its tiles.
class TileRunner {
 public:
  TileRunner(const RowJob& job, const RowTiling& tiling, const CpuRowWork& work)
      : job_(job), tiling_(tiling), work_(work), is_along_(is_vectorised_along(job.shape)) {
    const bool is_direct =
        is_along_ ? job.shape.inner == 1 : job.shape.inner >= kCpuLanes && tiling.slabs.step == 1;
    is_buffered_ = !is_direct || widened(job.dtype) != job.dtype;
  }

  void run(RowPhase phase, std::int64_t index) {
    const RowTile place = tiling_[static_cast<std::uint32_t>(index)];
    CpuTile tile{place, place.slabs * place.width, is_along_, is_buffered_};
    is_buffered_ ? run_buffered(phase, tile) : run_direct(phase, tile);
  }

  void run(RowPhase phase, std::int64_t begin, std::int64_t end) {
    for (std::int64_t index = begin; index < end; ++index) run(phase, index);
  }

 private:
  std::byte* start_in(std::byte* array, const CpuTile& tile) const {
    return array == nullptr ? nullptr : array + tile.place.offset * element_bytes_;
  }

  /// Says how far past the tile's start to fetch the inputs and the output.
  void look_ahead(CpuTile& tile, std::int64_t in_inputs, std::int64_t in_output) const {
    const auto at = [&](std::byte* array, std::int64_t ahead) {
      return array == nullptr ? nullptr
                              : array + std::min(tile.place.offset + ahead, job_.shape.size()) * element_bytes_;
    };
    for (int k = 0; k < 2; ++k) tile.next_in[k] = at(job_.in[k], in_inputs);
    tile.next_out = at(job_.out, in_output);
  }

  void run_direct(RowPhase phase, CpuTile& tile) const {
    tile.pitch = is_along_ ? job_.shape.length : job_.shape.inner;
    // Across a few positions, what comes next is the tile beside this one.
    const std::int64_t ahead = is_along_                ? std::int64_t{tile.lines} * tile.place.count
                               : tile.place.count <= 16 ? tile.lines
                                                        : 4 * tile.pitch;
    look_ahead(tile, ahead, is_along_ && tile.place.count > 4096 ? 1024 : ahead);
    for (int k = 0; k < 2; ++k) tile.in[k] = start_in(job_.in[k], tile);
    tile.out = start_in(job_.out, tile);
    work_.run(phase, tile);
  }

  void run_buffered(RowPhase phase, CpuTile& tile) {
    const RowTile& place = tile.place;
    // A pitch that is a power of two would send the whole tile to a few sets of the cache.
    tile.pitch = is_along_ ? place.count : round_up(tile.lines, kCpuLanes) | kCpuLanes;
    look_ahead(tile, std::int64_t{tile.lines} * place.count, 0);
    const std::int64_t line = is_along_ ? tile.pitch : 1;
    Box box{{{place.slabs, job_.shape.length * job_.shape.inner, place.width * line},
             {place.count, job_.shape.inner, is_along_ ? 1 : tile.pitch},
             {place.width, 1, line}}};
    std::ranges::sort(box, std::greater(), &BoxAxis::extent);
    const std::int64_t elements = tile.pitch * (is_along_ ? tile.lines : place.count);
    const std::int64_t bytes = elements * itemsize(widened(job_.dtype));
    const std::int64_t wanted = ceil_div(bytes * (job_.in[1] == nullptr ? 1 : 2), sizeof(Line));
    if (std::ssize(buffer_) < wanted) buffer_.resize(wanted);
    const auto move = [&](std::byte* array, int slot, bool gathers) {
      std::byte* buffer = reinterpret_cast<std::byte*>(buffer_.data()) + slot * bytes;
      visit_domain<Domain::real>(job_.dtype, [&]<class T>(T) {
        move_box(reinterpret_cast<T*>(start_in(array, tile)), reinterpret_cast<Compute<T>*>(buffer), box, gathers);
      });
      return buffer;
    };
    tile.in[0] = tile.out = move(job_.in[0], 0, true);
    if (job_.in[1] != nullptr) tile.in[1] = move(job_.in[1], 1, true);
    work_.run(phase, tile);
    if (job_.out != nullptr && phase != RowPhase::sum) move(job_.out, 0, false);
  }

  struct alignas(64) Line {
    std::byte bytes[64];
  };

  const RowJob& job_;
  const RowTiling& tiling_;
  const CpuRowWork& work_;
  std::int64_t element_bytes_ = itemsize(job_.dtype);
  bool is_along_;
  bool is_buffered_;
  std::vector<Line> buffer_;
};

}  // namespace

void run_cpu_tiles(const RowJob& job, const RowTiling& tiling, bool sums, const CpuRowWork& work) {
  const RowShape& shape = job.shape;
  const auto run_all = [&](RowPhase phase) {
    parallel_for(
        tiling.tiles(), grain_for(4 * shape.size() / tiling.tiles()),
        [&](std::int64_t begin, std::int64_t end) { TileRunner(job, tiling, work).run(phase, begin, end); });
  };
  if (!sums || tiling.parts() == 1) return run_all(RowPhase::whole);

  // Both ways compute the same. With a slab to each thread, the writing finds the slab in the cache.
  constexpr std::int64_t kCachedRow = 1 << 16;
  const bool is_cached = shape.repeats == 1 || (tiling.slabs.step == 1 && shape.row_size() <= kCachedRow);
  if (is_cached && shape.outer >= std::int64_t{4} * num_threads()) {
    const std::int64_t tiles = tiling.tiles() / shape.repeats / shape.outer;
    return parallel_for(shape.outer, grain_for(4 * shape.size() / shape.outer),
                        [&](std::int64_t begin, std::int64_t end) {
                          TileRunner runner(job, tiling, work);
                          const auto run_slab = [&](RowPhase phase, std::int64_t slab) {
                            for (; slab < shape.repeats * shape.outer; slab += shape.outer)
                              runner.run(phase, slab * tiles, (slab + 1) * tiles);
                          };
                          for (std::int64_t slab = begin; slab < end; ++slab) {
                            run_slab(RowPhase::sum, slab);
                            work.merge(slab * shape.inner, (slab + 1) * shape.inner);
                            if (job.out != nullptr) run_slab(RowPhase::write, slab);
                          }
                        });
  }
  run_all(RowPhase::sum);
  parallel_for(shape.rows(), grain_for(16 * tiling.parts()),
               [&](std::int64_t begin, std::int64_t end) { work.merge(begin, end); });
  if (job.out == nullptr) return;
  if (shape.inner != 1 || shape.repeats != 1) return run_all(RowPhase::write);
  // The same part of each row comes in turn, so that what belongs to its positions is read once.
  const std::int64_t parts = tiling.parts();
  parallel_for(tiling.tiles(), 1, [&](std::int64_t begin, std::int64_t end) {
    TileRunner runner(job, tiling, work);
    for (std::int64_t index = begin; index < end; ++index)
      runner.run(RowPhase::write, index % shape.outer * parts + index / shape.outer);
  });
}

}  // namespace ndrt::detail
