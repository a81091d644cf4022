#pragma once

// Non-maximum suppression. `topk` ranks each image's boxes, and the best are the candidates. Each candidate in turn
// is kept unless it overlaps one that was kept before it.

#include "ops/detection/boxes.h"
#include "ops/engine/workspace.h"

namespace ndrt::detail {

/// The key by which a row is ranked: its score, or -inf if it takes no part.
template <class Real>
struct ScoreRow {
  explicit ScoreRow(const KernelCall& call)
      : rows(call.input(0).data<Real>()),
        keys(call.output().data<Real>()),
        width(call.input(0).shape()[-1]),
        options(call.options<BoxNmsOptions>()),
        least(as_attribute(options.valid_thresh)) {}

  NDRT_INLINE void operator()(std::int64_t i) const {
    const Real* row = rows + i * width;
    const bool is_background = options.id_index >= 0 && row[options.id_index] == Real(options.background_id);
    const Real score = row[options.score_index];
    keys[i] = score > least && !is_background ? score : -math::kInfinity<Real>;
  }

  const Real* rows;
  Real* keys;
  std::int64_t width;
  BoxNmsOptions options;
  Real least;
};

struct SuppressOptions : BoxNmsOptions {
  /// As multibox_detection does it: an overlap at the threshold suppresses, and a row that goes stays in its place,
  /// with a class of -1.
  bool marks_rows = false;
};

/// The inputs of the suppression. The last is for `marks_rows`: which row stands in each place after the
/// candidates.
enum SuppressInput : std::size_t { kRows, kTopKeys, kTopRows, kOtherRows };

/// `rows` is (..., boxes, columns), and `keys` (..., boxes). `op` is a `suppress_op`.
NDArray suppress_best(const OpDef& op, const NDArray& rows, const NDArray& keys, const NDArray& other_rows,
                      const SuppressOptions& options);
const OpDef& suppress_detections_op();

template <class Real>
struct Candidate {
  Box<Real> box;
  Real area;
  std::int32_t id;

  NDRT_INLINE bool overlaps(const Candidate& later, Real threshold) const {
    const Real shared = box.area_shared_with(later.box);
#ifdef __CUDA_ARCH__
    if (id != later.id || (shared == 0 && threshold >= 0)) return false;
#endif
    return (id == later.id) & (shared / (area + later.area - shared) > threshold);
  }
};

/// The GPU settles this many candidates of an image at a time, one to a thread of a block.
inline constexpr int kBand = 1024;
inline constexpr int kBitsPerWord = 32;

/// The workspace. Each image has `count` candidates, and those that are kept move to the front of them.
template <class Real>
struct Candidates {
  Candidates(Workspace& workspace, std::int64_t image_count, std::int64_t each, bool on_gpu)
      : images(image_count),
        count(each),
        band(static_cast<int>(smaller<std::int64_t>(round_up(each, kBitsPerWord), kBand))),
        numbers(workspace.take<Real>(5, images, count)),
        ids(workspace.take<std::int32_t>(images, count)),
        is_dropped(workspace.take<bool>(images, count)),
        kept_ranks(workspace.take<std::int64_t>(images, count)),
        kept(workspace.take<std::int64_t>(images)),
        overlaps(on_gpu ? workspace.take<std::uint32_t>(images, band / kBitsPerWord, band) : nullptr) {}

  NDRT_INLINE Candidate<Real> get(std::int64_t i) const {
    const std::int64_t n = images * count;
    return {{numbers[i], numbers[n + i], numbers[2 * n + i], numbers[3 * n + i]}, numbers[4 * n + i], ids[i]};
  }

  NDRT_INLINE void set(std::int64_t i, const Candidate<Real>& candidate) const {
    const Box<Real>& box = candidate.box;
    const Real all[] = {box.left, box.top, box.right, box.bottom, candidate.area};
    for (int k = 0; k < 5; ++k) numbers[k * images * count + i] = all[k];
    ids[i] = candidate.id;
  }

  std::int64_t images;
  std::int64_t count;
  int band;
  Real* numbers;  ///< One array for each corner and one for the areas, so that the CPU's loop vectorises.
  std::int32_t* ids;
  bool* is_dropped;          ///< By rank.
  std::int64_t* kept_ranks;  ///< Of those that are kept, in order.
  std::int64_t* kept;        ///< How many there are.
  std::uint32_t* overlaps;   ///< For each candidate of a band, a bit for each one before it there.
};

template <class Real>
struct Suppression {
  Suppression(const KernelCall& call, Workspace workspace)
      : options(call.options<SuppressOptions>()),
        boxes(call.input(kRows).shape()[-2]),
        width(call.input(kRows).shape()[-1]),
        candidates(workspace, call.input(kRows).size() / (boxes * width), call.input(kTopKeys).shape()[-1],
                   call.context().is_gpu()),
        threshold(as_attribute(options.overlap_thresh)),
        rows(call.input(kRows).data<Real>()),
        top_keys(call.input(kTopKeys).data<Real>()),
        top_rows(call.input(kTopRows).data<std::int64_t>()),
        other_rows(call.has_input(kOtherRows) ? call.input(kOtherRows).data<std::int64_t>() : nullptr),
        out(call.output().data<Real>()) {
    if (options.marks_rows) threshold = std::nextafter(threshold, Real(0));
  }

  NDRT_INLINE const Real* row(std::int64_t image, std::int64_t i) const {
    return rows + (image * boxes + i) * width;
  }

  SuppressOptions options;
  std::int64_t boxes;
  std::int64_t width;
  Candidates<Real> candidates;
  Real threshold;
  const Real* rows;
  const Real* top_keys;
  const std::int64_t* top_rows;
  const std::int64_t* other_rows;
  Real* out;
};

template <class Real>
NDRT_INLINE Box<Real> box_around(const Real* center) {
  return {center[0] - center[2] / 2, center[1] - center[3] / 2, center[0] + center[2] / 2,
          center[1] + center[3] / 2};
}

template <class Real>
struct LoadCandidate : Suppression<Real> {
  NDRT_INLINE void operator()(std::int64_t i) const {
    const SuppressOptions& given = this->options;
    const Real* row = this->row(i / this->candidates.count, this->top_rows[i]);
    const Real* coordinates = row + given.coord_start;
    const bool is_center = given.in_format == BoxFormat::center;
    const Box<Real> box = is_center ? box_around(coordinates) : Box<Real>::at(coordinates);
    const Real across = is_center ? coordinates[2] : box.width();
    const Real down = is_center ? coordinates[3] : box.height();
    const bool has_classes = given.id_index >= 0 && !given.force_suppress;
    this->candidates.set(i, {box, across < 0 || down < 0 ? Real(0) : across * down,
                             has_classes ? convert<std::int32_t>(row[given.id_index]) : 0});
    this->candidates.is_dropped[i] = this->top_keys[i] == -math::kInfinity<Real>;
  }
};

template <class Real>
struct WriteRow : Suppression<Real> {
  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t image = i / this->boxes;
    const std::int64_t place = i - image * this->boxes;
    const std::int64_t first = image * this->candidates.count;
    Real* to = this->out + i * this->width;
    if (this->options.marks_rows) {
      const bool is_candidate = place < this->candidates.count;
      copy(this->row(image, is_candidate ? this->top_rows[first + place] : this->other_rows[i]), to);
      if (!is_candidate || this->candidates.is_dropped[first + place]) to[this->options.id_index] = -1;
    } else if (place < this->candidates.kept[image]) {
      copy(this->row(image, this->top_rows[first + this->candidates.kept_ranks[first + place]]), to);
      convert_format(to + this->options.coord_start);
    } else {
      for (std::int64_t column = 0; column < this->width; ++column) to[column] = -1;
    }
  }

  NDRT_INLINE void copy(const Real* from, Real* to) const {
    for (std::int64_t column = 0; column < this->width; ++column) to[column] = from[column];
  }

  NDRT_INLINE void convert_format(Real* coordinates) const {
    // MXNet takes a box that starts with a negative number for a row of -1.
    if (this->options.in_format == this->options.out_format || coordinates[0] < 0) return;
    const Box<Real> box = Box<Real>::at(coordinates);
    const bool to_center = this->options.out_format == BoxFormat::center;
    (to_center ? Box<Real>{box.x(), box.y(), box.width(), box.height()} : box_around(coordinates))
        .store(coordinates, false);
  }
};

template <class Device>
void run_scores(const KernelCall& call) {
  visit_real(call.output().dtype(),
             [&]<class Real>(Real) { Device::for_each(call, call.output().size(), ScoreRow<Real>(call)); });
}

/// `settle(candidates, threshold)` sets `is_dropped`, `kept_ranks` and `kept`.
template <class Device, class Settle>
void run_suppression(const KernelCall& call, const Settle& settle) {
  if (call.output().size() == 0) return;
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    const Suppression<Real> problem(call, Workspace(call.workspace()));
    const Candidates<Real>& candidates = problem.candidates;
    Device::for_each(call, candidates.images * candidates.count, LoadCandidate<Real>{problem});
    settle(candidates, problem.threshold);
    Device::for_each(call, candidates.images * problem.boxes, WriteRow<Real>{problem});
  });
}

void scores_on_gpu(const KernelCall& call);
void suppress_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
