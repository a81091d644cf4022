// test_detection.py has the cases in which boxes crowd each other.

#include <algorithm>
#include <array>

#include "tests/ops/op_cases.h"

namespace ndrt::test {
namespace {

using Row = std::vector<double>;

/// Of two boxes, each of which is the last four entries of its row.
double overlap(const Row& first, const Row& second) {
  const double* a = &first[first.size() - 4];
  const double* b = &second[second.size() - 4];
  const auto shared = [&](int i) { return std::max(0.0, std::min(a[i + 2], b[i + 2]) - std::max(a[i], b[i])); };
  const double both = shared(0) * shared(1);
  return both == 0 ? 0 : both / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - both);
}

Row row_of(const Tensor& x, std::int64_t image, std::int64_t row) {
  return Tensor::generate({x.shape[2]}, [&](const Shape& at) { return x[{image, row, at[0]}]; }).values;
}

/// Each image has the rows that `rows_of(image)` gives, and then rows of -1.
Tensor padded(const Shape& shape, const std::function<std::vector<Row>(std::int64_t)>& rows_of) {
  return Tensor::generate(shape, [&](const Shape& at) {
    const std::vector<Row> rows = rows_of(at[0]);
    return at[1] < std::ssize(rows) ? rows[at[1]][at[2]] : -1;
  });
}

std::size_t best_score(const std::vector<Row>& rows) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) best = rows[i][1] > rows[best][1] ? i : best;
  return best;
}

Tensor suppressed(const Arguments& in) {
  return padded(in[0].shape, [&](std::int64_t image) {
    std::vector<Row> left;
    std::vector<Row> kept;
    for (std::int64_t i = 0; i < in[0].shape[1]; ++i) {
      if (in[0][{image, i, 1}] > -1) left.push_back(row_of(in[0], image, i));
    }
    while (!left.empty()) {
      const auto best = left.begin() + static_cast<std::ptrdiff_t>(best_score(left));
      kept.push_back(*best);
      left.erase(best);
      std::erase_if(left, [&](const Row& row) { return overlap(kept.back(), row) > 0; });
    }
    return kept;
  });
}

Tensor anchors(const Arguments& in) {
  constexpr std::array<std::array<double, 2>, 3> kSizeAndRatio = {{{0.5, 2}, {0.25, 2}, {0.5, 0.25}}};
  const auto height = static_cast<double>(in[0].shape[2]);
  return Tensor::generate({1, in[0].shape[2] * 2 * 3, 4}, [&](const Shape& at) {
    const auto [size, ratio] = kSizeAndRatio[at[1] % 3];
    const std::int64_t row = at[1] / 6;
    const std::int64_t column = at[1] / 3 % 2;
    const double side = at[2] < 2 ? -0.5 : 0.5;
    return at[2] % 2 == 0 ? (column + 0.5) / 2 + side * size * std::sqrt(ratio) * height / 2
                          : (row + 0.5) / height + side * size / std::sqrt(ratio);
  });
}

/// With variances of 1/4, and no suppression.
Tensor detections(const Arguments& in) {
  return padded({in[0].shape[0], in[0].shape[2], 6}, [&](std::int64_t image) {
    std::vector<Row> rows;
    for (std::int64_t i = 0; i < in[0].shape[2]; ++i) {
      std::int64_t id = 1;
      for (const std::int64_t other : {2, 3}) id = in[0][{image, other, i}] > in[0][{image, id, i}] ? other : id;
      if (in[0][{image, id, i}] < 0.5) continue;
      Row& row = rows.emplace_back(Row{static_cast<double>(id - 1), in[0][{image, id, i}], 0, 0, 0, 0});
      const Row anchor = row_of(in[2], 0, i);
      for (const int k : {0, 1}) {
        const double size = anchor[k + 2] - anchor[k];
        const double centre = anchor[k] + size / 2 + size * in[1][{image, 4 * i + k}] / 4;
        const double half = size * std::exp(in[1][{image, 4 * i + k + 2}] / 4) / 2;
        row[k + 2] = centre - half;
        row[k + 4] = centre + half;
      }
    }
    return rows;
  });
}

/// The classes, for one object an image, which only its best anchor matches.
Tensor target_classes(const Arguments& in) {
  return Tensor::generate({in[1].shape[0], in[0].shape[1]}, [&](const Shape& at) {
    const Row label = row_of(in[1], at[0], 0);
    if (label[0] == -1) return -2.0;
    const double own = overlap(row_of(in[0], 0, at[1]), label);
    for (std::int64_t other = 0; other < in[0].shape[1]; ++other) {
      const double found = overlap(row_of(in[0], 0, other), label);
      if (found > own || (found == own && other < at[1])) return 0.0;
    }
    return own > 0 ? label[0] + 1 : 0;
  });
}

/// A result of 1 by 2 bins from `bin(pixel, roi, column)`, where `pixel(y, x)` reads the bin's channel.
template <class Bin>
Tensor pooled_regions(const Arguments& in, const Bin& bin) {
  return Tensor::generate({in[1].shape[0], in[0].shape[1], 1, 2}, [&](const Shape& at) {
    const auto roi = [&](std::int64_t i) { return in[1][{at[0], i}]; };
    const auto pixel = [&](std::int64_t y, std::int64_t x) {
      return in[0][{static_cast<std::int64_t>(roi(0)), at[1], y, x}];
    };
    return bin(pixel, roi, static_cast<double>(at[3]));
  });
}

Tensor region_maxima(const Arguments& in) {
  return pooled_regions(in, [](const auto& pixel, const auto& roi, double column) {
    const double half = std::max(roi(3) - roi(1) + 1, 1.0) / 2;
    double most = -INFINITY;
    for_each_position({6, 6}, [&](const Shape& at) {
      const auto y = static_cast<double>(at[0]);
      const double x = static_cast<double>(at[1]) - roi(1);
      if (y >= roi(2) && y <= std::max(roi(2), roi(4)) && x + 1 > column * half && x < (column + 1) * half)
        most = std::max(most, pixel(at[0], at[1]));
    });
    return most;
  });
}

/// With one sample, at a scale of 1/2.
Tensor region_samples(const Arguments& in) {
  return pooled_regions(in, [](const auto& pixel, const auto& roi, double column) {
    const double y = roi(2) / 2 + std::max((roi(4) - roi(2)) / 2, 1.0) / 2;
    const double x = roi(1) / 2 + std::max((roi(3) - roi(1)) / 2, 1.0) * (column + 0.5) / 2;
    const auto tent = [](double distance) { return std::max(0.0, 1 - std::abs(distance)); };
    double sum = 0;
    for_each_position({6, 6}, [&](const Shape& at) {
      sum += tent(y - static_cast<double>(at[0])) * tent(x - static_cast<double>(at[1])) * pixel(at[0], at[1]);
    });
    return sum;
  });
}

Tensor gathered(const Arguments& in) {
  Shape shape = in[0].shape;
  shape.erase(shape.begin());
  return Tensor::generate(with(shape, 0, in[1].shape[1]), [&](const Shape& at) {
    const auto index = [&](std::int64_t axis) {
      return (static_cast<std::int64_t>(in[1][{axis, at[0]}]) + in[0].shape[axis]) % in[0].shape[axis];
    };
    Shape source = with(at, 0, index(1));
    source.insert(source.begin(), index(0));
    return in[0][source];
  });
}

Tensor sliced(const Arguments& in) {
  return Tensor::generate({in[1].shape[0], 4, 2}, [&](const Shape& at) { return in[0][at]; });
}

}  // namespace

OpCases detection_cases() {
  const std::vector<Input> regions = {{6, 3, 6, 6}, Input::indices({3, 5}, 0, 5)};
  OpCases cases = {
      {"box_nms", {{3, 20, 6}}, {{"overlap_thresh", 0}, {"valid_thresh", -1}}, suppressed, floats_only},
      {"box_nms", {{3, 6}}, {{"topk", 0}}, [](const Arguments& in) { return in[0]; }, floats_only},
      {"multibox_prior", {{1, 1, 3, 2}}, {{"sizes", {0.5, 0.25}}, {"ratios", {2.0, 0.25}}}, anchors, real_type},
      {"multibox_detection",
       {{3, 4, 5}, {3, 20}, {1, 5, 4}},
       {{"clip", false}, {"threshold", 0.5}, {"nms_threshold", 0}, {"variances", {0.25, 0.25, 0.25, 0.25}}},
       detections,
       floats_only},
      {"multibox_target",
       {{1, 40, 4}, {12, 1, 5}, {12, 2, 40}},
       {{"overlap_threshold", 0}, {"ignore_label", -2}},
       target_classes,
       floats_only,
       2},
      {"roi_pooling", regions, {{"pooled_size", {1, 2}}, {"spatial_scale", 1}}, region_maxima, floats_only},
      {"roi_align",
       regions,
       {{"pooled_size", {1, 2}}, {"spatial_scale", 0.5}, {"sample_ratio", 1}},
       region_samples,
       floats_only},
  };
  for (OpCase& entry : cases) entry.has_gradient = false;
  cases.push_back({"gather_nd", {{4, 5, 3}, Input::indices({2, 6}, -4, 3)}, {}, gathered});
  cases.push_back({"gather_nd", {{4, 5, 2}, Input::indices({2, 3}, 0, 3)}, {}, gathered});
  cases.push_back({"gather_nd", {{4, 5}, Input::indices({2, 3}, -4, 3)}, {}, gathered});
  cases.push_back({"slice_like", {{5, 4, 6}, {3, 7, 2}}, {{"axes", {0, -1}}}, sliced});
  return cases;
}

}  // namespace ndrt::test
