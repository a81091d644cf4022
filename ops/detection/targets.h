#pragma once

// An SSD's training targets. Each object first claims an anchor, the best overlaps first. Any other anchor takes
// the object that it overlaps most, if that is enough. Of the rest, those least like the background become
// negatives.

#include "ops/detection/multibox.h"
#include "ops/engine/workspace.h"

namespace ndrt::detail {

template <class Real>
struct Scene {
  explicit Scene(const KernelCall& call)
      : anchors(call.input(0).data<Real>()),
        labels(call.input(1).data<Real>()),
        anchor_count(call.input(0).shape()[1]),
        most_objects(call.input(1).shape()[1]),
        width(call.input(1).shape()[2]) {}

  NDRT_INLINE const Real* label(std::int64_t image, std::int64_t object) const {
    return labels + (image * most_objects + object) * width;
  }

  NDRT_INLINE std::int64_t objects_in(std::int64_t image) const {
    std::int64_t count = 0;
    while (count < most_objects && *label(image, count) != -1) ++count;
    return count;
  }

  NDRT_INLINE Real overlap(std::int64_t image, std::int64_t object, std::int64_t anchor) const {
    const Box<Real> a = Box<Real>::at(anchors + 4 * anchor);
    const Box<Real> b = Box<Real>::at(label(image, object) + 1);
    const Real shared = a.area_shared_with(b);
    if (shared == 0) return 0;
    return shared / (rounded_product(a.width(), a.height()) + rounded_product(b.width(), b.height()) - shared);
  }

  const Real* anchors;
  const Real* labels;
  std::int64_t anchor_count;
  std::int64_t most_objects;
  std::int64_t width;
};

/// The anchor that an object wants, or -1. It is the object's once it is settled.
struct Claim {
  double overlap;
  std::int64_t anchor;
  bool is_settled;
};

struct Claims {
  Claims(Workspace& workspace, const Shape& labels) : all(workspace.take<Claim>(labels[0], labels[1])) {}

  Claim* all;
};

template <class Real>
struct Matching : Scene<Real> {
  Matching(const KernelCall& call, const MultiboxTargetOptions& options, Workspace workspace)
      : Scene<Real>(call),
        claims(Claims(workspace, call.input(1).shape()).all),
        logits(call.input<Real, 3>(2)),
        matches(call.output(0).data<std::int64_t>()),
        keys(call.output(1).data<Real>()),
        enough(as_attribute(options.overlap_threshold)),
        too_much(as_attribute(options.negative_mining_thresh)) {}

  /// The one of the first `objects` that has settled on `anchor`, or -1.
  NDRT_INLINE std::int64_t owner_of(std::int64_t image, std::int64_t objects, std::int64_t anchor) const {
    for (std::int64_t object = 0; object < objects; ++object) {
      const Claim& claim = claims[image * this->most_objects + object];
      if (claim.is_settled && claim.anchor == anchor) return object;
    }
    return -1;
  }

  /// The best anchor that none of the first `rivals` objects has settled on.
  NDRT_INLINE Claim claim_for(std::int64_t image, std::int64_t object, std::int64_t rivals) const {
    Claim best{1e-6F, -1, false};
    for (std::int64_t anchor = 0; anchor < this->anchor_count; ++anchor) {
      const Real found = this->overlap(image, object, anchor);
      if (found > best.overlap && owner_of(image, rivals, anchor) < 0) best = {found, anchor, false};
    }
    return best;
  }

  Claim* claims;
  StridedView<const Real, 3> logits;
  std::int64_t* matches;  ///< Each anchor's object, or -1.
  Real* keys;             ///< The background's probability, or inf for an anchor that cannot be a negative.
  Real enough;
  Real too_much;
};

template <class Real>
struct MakeClaim : Matching<Real> {
  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t image = i / this->most_objects;
    const std::int64_t object = i % this->most_objects;
    if (object < this->objects_in(image)) this->claims[i] = this->claim_for(image, object, 0);
  }
};

template <class Real>
struct SettleClaims : Matching<Real> {
  NDRT_INLINE void operator()(std::int64_t image) const {
    const std::int64_t objects = this->objects_in(image);
    Claim* own = this->claims + image * this->most_objects;
    // A round settles a claim, or moves it off an anchor that is settled, to which it never returns.
    for (Claim* best = strongest(own, objects); best != nullptr; best = strongest(own, objects)) {
      if (this->owner_of(image, objects, best->anchor) < 0) {
        best->is_settled = true;
      } else {
        *best = this->claim_for(image, best - own, objects);
      }
    }
  }

  static NDRT_INLINE Claim* strongest(Claim* first, std::int64_t count) {
    Claim* best = nullptr;
    for (Claim* claim = first; claim < first + count; ++claim) {
      if (claim->is_settled || claim->anchor < 0) continue;
      if (best == nullptr || claim->overlap > best->overlap ||
          (claim->overlap == best->overlap && claim->anchor < best->anchor)) {
        best = claim;
      }
    }
    return best;
  }
};

template <class Real>
struct MatchAnchor : Matching<Real> {
  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t image = i / this->anchor_count;
    const std::int64_t anchor = i % this->anchor_count;
    const std::int64_t objects = this->objects_in(image);
    Real most = -1;
    std::int64_t nearest = -1;
    for (std::int64_t object = 0; object < objects; ++object) {
      const Real found = this->overlap(image, object, anchor);
      nearest = found > most ? object : nearest;
      most = larger(found, most);
    }
    std::int64_t match = this->owner_of(image, objects, anchor);
    if (match < 0 && this->enough > 0 && most > this->enough) match = nearest;
    this->matches[i] = match;
    this->keys[i] = match < 0 && most < this->too_much ? background(image, anchor) : math::kInfinity<Real>;
  }

  NDRT_INLINE Real background(std::int64_t image, std::int64_t anchor) const {
    const StridedView<const Real, 3>& all = this->logits;
    Real largest = all(image, 0, anchor);
    for (std::int64_t id = 1; id < all.extent(1); ++id) largest = larger(all(image, id, anchor), largest);
    Real sum = 0;
    for (std::int64_t id = 0; id < all.extent(1); ++id) sum += std::exp(all(image, id, anchor) - largest);
    return std::exp(all(image, 0, anchor) - largest) / sum;
  }
};

enum TargetInput : std::size_t { kMatches = 2, kSortedKeys, kSortedAnchors, kPositives };

/// The targets of the anchor of one rank among the keys.
template <class Real>
struct WriteTargets : Scene<Real> {
  WriteTargets(const KernelCall& call, const MultiboxTargetOptions& options)
      : Scene<Real>(call),
        matches(call.input(kMatches).data<std::int64_t>()),
        sorted_keys(call.input(kSortedKeys).data<Real>()),
        sorted_anchors(call.input(kSortedAnchors).data<std::int64_t>()),
        positives(call.input(kPositives).data<std::int64_t>()),
        offsets(call.output(0).data<Real>()),
        masks(call.output(1).data<Real>()),
        classes(call.output(2).data<Real>()),
        variances(options.variances),
        ignored(static_cast<Real>(options.ignore_label)),
        ratio(as_attribute(options.negative_mining_ratio)),
        least_negatives(options.minimum_negative_samples) {}

  NDRT_INLINE void operator()(std::int64_t i) const {
    const std::int64_t image = i / this->anchor_count;
    const std::int64_t rank = i % this->anchor_count;
    const std::int64_t place = i - rank + sorted_anchors[i];
    const std::int64_t match = matches[place];
    for (int k = 0; k < 4; ++k) masks[4 * place + k] = match < 0 ? 0 : 1;
    if (match < 0) {
      const std::int64_t wanted = larger(convert<std::int64_t>(float(positives[image]) * ratio), least_negatives);
      const bool is_negative = ratio <= 0 || (rank < wanted && sorted_keys[i] < math::kInfinity<Real>);
      classes[place] = is_negative && this->most_objects > 0 && *this->label(image, 0) != -1 ? 0 : ignored;
      Box<Real>{}.store(offsets + 4 * place, false);
      return;
    }
    const Box<Real> anchor = Box<Real>::at(this->anchors + 4 * sorted_anchors[i]);
    const Box<Real> box = Box<Real>::at(this->label(image, match) + 1);
    classes[place] = *this->label(image, match) + 1;
    offsets[4 * place] = (box.x() - anchor.x()) / anchor.width() / variances.x;
    offsets[4 * place + 1] = (box.y() - anchor.y()) / anchor.height() / variances.y;
    offsets[4 * place + 2] = std::log(box.width() / anchor.width()) / variances.width;
    offsets[4 * place + 3] = std::log(box.height() / anchor.height()) / variances.height;
  }

  const std::int64_t* matches;
  const Real* sorted_keys;
  const std::int64_t* sorted_anchors;
  const std::int64_t* positives;
  Real* offsets;
  Real* masks;
  Real* classes;
  Variances<Real> variances;
  Real ignored;
  float ratio;
  std::int64_t least_negatives;
};

template <class Device>
void run_matching(const KernelCall& call) {
  visit_real(call.output(1).dtype(), [&]<class Real>(Real) {
    const Matching<Real> matching(call, call.options<MultiboxTargetOptions>(), Workspace(call.workspace()));
    const std::int64_t images = call.input(1).shape()[0];
    Device::for_each(call, images * matching.most_objects, MakeClaim<Real>{matching});
    Device::for_each(call, images, SettleClaims<Real>{matching});
    Device::for_each(call, images * matching.anchor_count, MatchAnchor<Real>{matching});
  });
}

template <class Device>
void run_targets(const KernelCall& call) {
  visit_real(call.output().dtype(), [&]<class Real>(Real) {
    Device::for_each(call, call.output(2).size(), WriteTargets<Real>(call, call.options<MultiboxTargetOptions>()));
  });
}

void match_on_gpu(const KernelCall& call);
void targets_on_gpu(const KernelCall& call);

}  // namespace ndrt::detail
