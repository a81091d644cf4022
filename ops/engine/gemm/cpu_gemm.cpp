// The CPU's products. OpenBLAS first copies both operands into its own layout, which pays only if each element is
// used often. So a product with a short side runs on our kernels, which read the large operand where it lies.

#include <ndrt/runtime/detail/cpu.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <tuple>
#include <vector>

#include "ops/engine/gemm/cpu_tiles.h"
#include "ops/engine/gemm/gemm.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

/// An operand with so few rows uses each element of the other while that is in the first-level cache.
constexpr std::int64_t kFewRows = 24;

/// What decides the order of a sum. It depends on the shapes and strides alone, and not on the threads.
struct Method {
  explicit Method(const Gemm& gemm) {
    const std::int64_t rows = gemm.c.rows;
    const std::int64_t columns = gemm.c.columns;
    const std::int64_t terms = gemm.a.columns;
    const auto [shorter, longer] = std::minmax(rows, columns);
    const bool terms_are_dense = gemm.a.column_stride == 1 && gemm.b.row_stride == 1;
    takes_dots = terms_are_dense && terms >= 32 && (shorter <= 8 || (longer <= 32 && terms >= 256));
    // The transposed product spares the large operand a walk down its columns, or a transposition.
    if (!takes_dots && longer > kFewRows && (shorter == 1 || terms > 2 * shorter)) {
      is_turned = rows < columns ? gemm.b.column_stride != 1 : gemm.a.row_stride == 1 && columns <= kFewRows;
    }
    constexpr std::int64_t kMostParts = 64;
    const bool reads_along_terms = (rows < columns ? gemm.b.row_stride : gemm.a.column_stride) == 1;
    const std::int64_t elements = terms * (rows + columns);
    // The parts' results stay far smaller than the operands, and each part is worth a thread and reads long runs.
    const std::int64_t worthwhile = std::min({elements / (rows * columns) / 64, elements >> 15,
                                              terms / (reads_along_terms ? 4096 : 64), kMostParts / gemm.batch});
    parts = std::bit_floor(static_cast<unsigned>(std::max<std::int64_t>(worthwhile, 1)));
  }

  bool takes_dots;
  bool is_turned = false;
  std::int64_t parts;  ///< A long sum is cut into these, which threads share.
};

/// Memory that starts at a cache line.
template <class T>
class Scratch {
 public:
  explicit Scratch(std::int64_t count) {
    if (count > 0) memory_ = std::make_unique_for_overwrite<T[]>(count + kLine / sizeof(T));
  }
  T* data() const { return memory_.get() + -reinterpret_cast<std::uintptr_t>(memory_.get()) % kLine / sizeof(T); }

 private:
  static constexpr std::size_t kLine = 64;

  std::unique_ptr<T[]> memory_;
};

/// Multiplies pieces of products that have the shapes and strides of `gemm`.
template <class T>
class PieceMultiplier {
 public:
  using Kernels = TileKernels<T>;

  PieceMultiplier(const Gemm& gemm, bool takes_dots) : takes_dots_(takes_dots), b_(gemm.b) {
    constexpr std::int64_t kFirstLevel = (32 << 10) / sizeof(T);
    constexpr std::int64_t kSecondLevel = (256 << 10) / sizeof(T);
    const bool has_dense_rows = b_.column_stride == 1 || b_.columns == 1;
    const bool has_few_rows = gemm.c.rows <= kFewRows;
    const bool is_narrow = b_.columns <= kernels_.columns;
    is_one_row_ = !takes_dots && gemm.c.rows == 1 && has_dense_rows && !is_narrow;
    if (takes_dots) {
      depth_ = 4096;
    } else if (is_one_row_) {
      depth_ = 256;
    } else if (has_few_rows) {
      // The CPU fetches ahead in only so many rows of b at once.
      depth_ = has_dense_rows ? std::clamp<std::int64_t>(kFirstLevel / b_.columns, 16, 256) : 256;
    } else {
      depth_ = is_narrow && gemm.a.column_stride == 1 ? 1024 : 256;
    }
    depth_ = ceil_div(b_.rows, ceil_div(b_.rows, depth_));
    if (takes_dots) depth_ = round_up(depth_, kernels_.lanes);
    packs_ = !takes_dots && (!has_dense_rows || (!has_few_rows && !is_narrow && depth_ >= 8));
    width_ = round_up(std::min(b_.columns, (packs_ && has_few_rows ? kFirstLevel : kSecondLevel) / depth_),
                      kernels_.columns);
    if (is_one_row_) width_ = Kernels::kLongestRow;
    panel_stride_ = is_narrow ? round_up(b_.columns, kernels_.lanes) : kernels_.columns;
    packed_ = Scratch<T>(packs_ ? depth_ * width_ : 0);
  }

  /// `piece` has all of its terms, and b as it lies.
  void multiply(TileProduct<T> piece, std::int64_t rows, std::int64_t columns) const {
    for (std::int64_t left = 0; left < columns; left += width_) {
      TileProduct<T> block = piece;
      block.c += left;
      if (block.addend != nullptr) block.addend += left;
      for (std::int64_t term = 0; term < piece.terms; term += depth_) {
        block.terms = std::min(depth_, piece.terms - term);
        block.a = piece.a + term * piece.a_term_stride;
        block.b = piece.b + term * b_.row_stride + left * b_.column_stride;
        const std::int64_t width = std::min(width_, columns - left);
        if (is_one_row_) {
          block.b_stride = b_.row_stride;
          kernels_.one_row(block, static_cast<int>(width));
        } else {
          takes_dots_ ? take_dots(block, rows, width) : add_up_rows(block, rows, width);
        }
        block.addend = block.c;
        block.addend_stride = block.c_stride;
      }
    }
  }

 private:
  static TileProduct<T> from_corner(TileProduct<T> tile, std::int64_t row, std::int64_t column) {
    tile.a += row * tile.a_stride;
    tile.c += row * tile.c_stride + column;
    if (tile.addend != nullptr) tile.addend += row * tile.addend_stride + column;
    return tile;
  }

  void take_dots(const TileProduct<T>& block, std::int64_t rows, std::int64_t columns) const {
    // The longer side is walked once.
    const std::int64_t band = rows <= columns ? rows : Kernels::kDotRows;
    for (std::int64_t top = 0; top < rows; top += band) {
      for (std::int64_t column = 0; column < columns; column += kernels_.dot_columns) {
        const std::int64_t width = std::min<std::int64_t>(kernels_.dot_columns, columns - column);
        for (std::int64_t row = top; row < std::min(rows, top + band); row += Kernels::kDotRows) {
          TileProduct<T> tile = from_corner(block, row, column);
          tile.b += column * b_.column_stride;
          tile.b_stride = b_.column_stride;
          kernels_.dots[std::min<std::int64_t>(Kernels::kDotRows, rows - row) - 1][width - 1](tile);
        }
      }
    }
  }

  void add_up_rows(const TileProduct<T>& block, std::int64_t rows, std::int64_t columns) const {
    const std::int64_t panel = kernels_.columns;
    if (packs_) {
      for (std::int64_t column = 0; column < columns; column += panel) {
        pack(packed_.data() + column * block.terms, block.b + column * b_.column_stride, block.terms,
             std::min(panel, columns - column));
      }
    }
    // A band of rows uses a panel of b while that is in the first-level cache. Short sums write along the rows.
    const bool reuses_panel = block.terms >= 32 && block.terms * panel * std::int64_t{sizeof(T)} <= (32 << 10);
    const std::int64_t band =
        rows <= kFewRows || columns <= panel ? rows : std::int64_t{Kernels::kRows} * (reuses_panel ? 8 : 1);
    for (std::int64_t top = 0; top < rows; top += band) {
      const std::int64_t height = std::min(band, rows - top);
      const std::int64_t rest = height % Kernels::kRows;
      for (std::int64_t column = 0; column < columns; column += panel) {
        const auto width = static_cast<int>(std::min(panel, columns - column));
        const int vector = (width - 1) >> lane_bits_;
        const int last = width - (vector << lane_bits_);
        TileProduct<T> tile = from_corner(block, top, column);
        tile.b = packs_ ? packed_.data() + column * block.terms : block.b + column;
        tile.b_stride = packs_ ? panel_stride_ : b_.row_stride;
        tile.repeats = height / Kernels::kRows;
        if (tile.repeats > 0)
          (width == panel ? kernels_.whole : kernels_.ragged[Kernels::kRows - 1][vector])(tile, last);
        if (rest == 0) continue;
        tile.repeats = 1;
        kernels_.ragged[rest - 1][vector](from_corner(tile, height - rest, 0), last);
      }
    }
  }

  void pack(T* to, const T* from, std::int64_t terms, std::int64_t columns) const {
    if (b_.column_stride == 1) {
      for (std::int64_t term = 0; term < terms; ++term)
        std::copy_n(from + term * b_.row_stride, columns, to + term * panel_stride_);
    } else if (terms * columns > 256 && terms >= 4) {
      const auto bytes = [](const T* data) { return reinterpret_cast<std::byte*>(const_cast<T*>(data)); };
      copy_tile({bytes(to), dtype_of<T>, 1, panel_stride_},
                {bytes(from), dtype_of<T>, b_.column_stride, b_.row_stride}, columns, terms);
    } else {
      for (std::int64_t term = 0; term < terms; ++term) {
#pragma GCC unroll 4
        for (std::int64_t column = 0; column < columns; ++column)
          to[term * panel_stride_ + column] = from[term * b_.row_stride + column * b_.column_stride];
      }
    }
  }

  const Kernels& kernels_ = Kernels::get();
  int lane_bits_ = std::countr_zero(static_cast<unsigned>(kernels_.lanes));
  bool takes_dots_;
  Matrices b_;
  bool is_one_row_;
  bool packs_;
  // The size of a block of b, which stays in the cache while the rows of a pass.
  std::int64_t depth_;
  std::int64_t width_;
  std::int64_t panel_stride_;
  Scratch<T> packed_{0};
};

/// Writes the sum over each part of the terms to a matrix of its own: that of part p of product i is matrix i *
/// parts + p of c.
template <class T>
void multiply_parts(const Gemm& gemm, bool takes_dots, std::int64_t parts) {
  constexpr double kLeastCyclesPerThread = 1 << 13;
  const auto [rows, columns, terms] = std::tuple(gemm.c.rows, gemm.c.columns, gemm.a.columns);
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const double cycles =
      real(gemm.batch) * (real(rows) * real(round_up(columns, takes_dots ? 1 : 16)) * real(terms) / 24 +
                          (real(rows + columns) * real(terms) + real(rows * columns)) / 4 + 50);
  const auto threads =
      static_cast<std::int64_t>(std::clamp<double>(cycles / kLeastCyclesPerThread, 1, num_threads()));
  const std::int64_t sums = gemm.batch * parts;
  const std::int64_t cuts = sums >= 4 * threads ? 1 : threads / std::gcd(threads, sums);
  const bool cuts_rows = rows >= columns;
  const std::int64_t length =
      round_up(ceil_div(std::max(rows, columns), cuts), cuts_rows ? TileKernels<T>::kRows : 16);
  const std::int64_t pieces = ceil_div(std::max(rows, columns), length);
  const std::int64_t depth = parts == 1 ? terms : ceil_div(terms, parts);

  parallel_for(
      sums * pieces, std::max<std::int64_t>(sums * pieces / threads, 1), [&](std::int64_t begin, std::int64_t end) {
        const PieceMultiplier<T> multiplier(gemm, takes_dots);
        // Divisions would take longer than a tiny product.
        std::int64_t piece = begin % pieces;
        std::int64_t part = begin / pieces % parts;
        std::int64_t matrix = begin / pieces / parts;
        for (std::int64_t i = begin; i < end; ++i) {
          const std::int64_t row = cuts_rows ? piece * length : 0;
          const std::int64_t column = cuts_rows ? 0 : piece * length;
          const std::int64_t term = part * depth;
          multiplier.multiply({.c = &gemm.c.at<T>(matrix * parts + part, row, column),
                               .c_stride = gemm.c.row_stride,
                               .addend = gemm.bias == nullptr ? nullptr : static_cast<const T*>(gemm.bias) + column,
                               .a = &gemm.a.at<T>(matrix, row, term),
                               .a_stride = gemm.a.row_stride,
                               .a_term_stride = gemm.a.column_stride,
                               .b = &gemm.b.at<T>(matrix, term, column),
                               .terms = std::min(depth, terms - term)},
                              cuts_rows ? std::min(length, rows - row) : rows,
                              cuts_rows ? columns : std::min(length, columns - column));
          if (++piece < pieces) continue;
          piece = 0;
          if (++part < parts) continue;
          part = 0;
          ++matrix;
        }
      });
}

/// Adds the bias to the totals of what `multiply_parts` wrote.
template <class T>
void add_up_parts(const Gemm& gemm, const Matrices& sums, std::int64_t parts) {
  const auto* bias = static_cast<const T*>(gemm.bias);
  const std::int64_t columns = gemm.c.columns;
  parallel_for(gemm.batch * gemm.c.rows, grain_for(columns * parts), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t line = begin; line < end; ++line) {
      const std::int64_t matrix = line / gemm.c.rows;
      const std::int64_t row = line % gemm.c.rows;
      T* totals = &gemm.c.at<T>(matrix, row, 0);
      for (std::int64_t j = 0; j < columns; ++j) totals[j] = sums.at<T>(matrix * parts, row, j);
      for (std::int64_t part = 1; part < parts; ++part) {
        for (std::int64_t j = 0; j < columns; ++j) totals[j] += sums.at<T>(matrix * parts + part, row, j);
      }
      for (std::int64_t j = 0; bias != nullptr && j < columns; ++j) totals[j] += bias[j];
    }
  });
}

template <class T>
void multiply_floats(const Gemm& gemm) {
  constexpr std::int64_t kShortSide = 80;
  const Method method(gemm);
  const bool suits_blas = method.parts == 1 && std::min({gemm.c.rows, gemm.c.columns, gemm.a.columns}) > kShortSide;
  if (suits_blas && gemm_with_openblas(gemm)) return;
  if (method.parts == 1 && !method.is_turned) return multiply_parts<T>(gemm, method.takes_dots, 1);

  const Matrices a = method.is_turned ? gemm.b.transposed() : gemm.a;
  const Matrices b = method.is_turned ? gemm.a.transposed() : gemm.b;
  const Scratch<T> memory(gemm.batch * method.parts * a.rows * b.columns);
  const Matrices sums{memory.data(), a.rows, b.columns, b.columns, 1, a.rows * b.columns};
  multiply_parts<T>({gemm.dtype, gemm.batch, sums, a, b}, method.takes_dots, method.parts);
  add_up_parts<T>(gemm, method.is_turned ? sums.transposed() : sums, method.parts);
}

template <class T>
void multiply_integers(const Gemm& gemm) {
  using Sum = ProductSum<T>;
  const Matrices b = gemm.b;
  parallel_for(gemm.batch * gemm.c.rows, grain_for(b.rows * b.columns), [&](std::int64_t begin, std::int64_t end) {
    std::vector<Sum> sums(b.columns);
    vectorized([&, b] {
      for (std::int64_t line = begin; line < end; ++line) {
        const std::int64_t batch = line / gemm.c.rows;
        const std::int64_t row = line % gemm.c.rows;
        for (std::int64_t j = 0; j < b.columns; ++j) sums[j] = gemm.bias_at<T>(j);
        for (std::int64_t k = 0; k < b.rows; ++k) {
          const auto factor = static_cast<Sum>(gemm.a.at<T>(batch, row, k));
          for (std::int64_t j = 0; j < b.columns; ++j) sums[j] += factor * static_cast<Sum>(b.at<T>(batch, k, j));
        }
        for (std::int64_t j = 0; j < b.columns; ++j) gemm.c.at<T>(batch, row, j) = convert<T>(sums[j]);
      }
    });
  });
}

}  // namespace

void gemm_on_cpu(const Gemm& gemm) {
  visit_domain<Domain::numeric>(gemm.dtype, [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      multiply_integers<T>(gemm);
    } else if constexpr (std::is_floating_point_v<T>) {
      multiply_floats<T>(gemm);
    } else {
      throw_unsupported(gemm.dtype);
    }
  });
}

}  // namespace ndrt::detail
