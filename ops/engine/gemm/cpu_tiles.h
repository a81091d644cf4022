#pragma once

// The CPU's kernels for a piece of a product whose sums fit the registers. An element's bits depend on the kind of
// kernel and on its terms, and not on the size of the tile or on its place in it.

#include <cstdint>

namespace ndrt::detail {

/// c = a b + addend. Strides count elements.
template <class T>
struct TileProduct {
  T* c;
  std::int64_t c_stride;
  const T* addend;  ///< Null, or c itself, or with a stride of 0 a bias.
  std::int64_t addend_stride;
  const T* a;
  std::int64_t a_stride;
  std::int64_t a_term_stride;
  const T* b;
  std::int64_t b_stride;  ///< Between its rows or, for dots, its columns.
  std::int64_t terms;
  std::int64_t repeats;  ///< How many tiles lie below each other. Dots take one.
};

template <class T>
struct TileKernels {
  static constexpr int kRows = 6;
  static constexpr int kMostVectors = 4;
  static constexpr int kLongestRow = 8192 / sizeof(T);
  static constexpr int kDotRows = 4;
  static constexpr int kMostDotColumns = 4;

  /// For this CPU.
  static const TileKernels& get();

  int lanes;
  int columns;      ///< Of the widest tile.
  int dot_columns;  ///< The same for dots.

  /// Add up the rows of b, which are dense, each times an element of a. They are listed by rows - 1 and by vectors
  /// - 1, and use `last` lanes of the last vector.
  void (*ragged[kRows][kMostVectors])(const TileProduct<T>& tile, int last);
  /// The same for the widest tile, without the cost of a mask.
  void (*whole)(const TileProduct<T>& tile, int last);
  /// The same for a result of one row, of at most kLongestRow columns, which would leave a tile too few sums.
  void (*one_row)(const TileProduct<T>& tile, int columns);
  /// Multiply dense rows of a by dense columns of b. They are listed by rows - 1 and columns - 1.
  void (*dots[kDotRows][kMostDotColumns])(const TileProduct<T>& tile);
};

}  // namespace ndrt::detail
