#pragma once

// What the ndrt command does with files. Each tool holds one array of a file at a time.

#include <array>
#include <functional>

#include "ops/internal/statistics.h"
#include "params/internal/files/open_file.h"

namespace ndrt::detail {

/// Told what fraction of the work is done.
using Progress = std::function<void(double fraction)>;

/// Turns counts of elements into a Progress.
class Meter {
 public:
  explicit Meter(const Progress& progress) : progress_(progress) {}

  void expect(const FileEntry& entry, int passes = 1) {
    total_ += passes * static_cast<double>(entry.nbytes) / itemsize(entry.dtype);
  }
  void advance(std::int64_t elements) {
    done_ += static_cast<double>(elements);
    if (progress_ && total_ > 0) progress_(done_ / total_);
  }

 private:
  const Progress& progress_;
  double total_ = 0;
  double done_ = 0;
};

/// Which arrays to take, and what to call them. The steps happen in this order.
struct Naming {
  std::optional<std::string> select;        ///< A regular expression, found anywhere in the name.
  std::vector<std::string> strip_prefixes;  ///< The first that fits.
  std::vector<std::string> renames;         ///< Each is "REGEX=REPLACEMENT".
  bool for_torch = false;
};

struct ChosenArrays {
  std::vector<std::size_t> indices;
  std::vector<std::string> names;
  bool is_renamed = false;
  std::vector<std::string> idle_steps;  ///< A description of each step that fitted no name.
};

ChosenArrays choose(const OpenFile& file, const Naming& naming);
/// Adds the arrays that were not selected, but would get one of the names `others`.
void add_counterparts(ChosenArrays& chosen, const OpenFile& file, const Naming& naming,
                      const std::vector<std::string>& others);
/// A step that fits nothing is a mistake.
void refuse_idle_steps(const std::vector<std::string>& steps);

struct Totals {
  std::uint64_t values = 0;
  std::uint64_t bytes = 0;
  std::string size_text = {};  ///< "1.5 MiB".
};

Totals totals_of(const OpenFile& file, std::span<const std::size_t> indices);

struct Summary {
  Statistics statistics;
  /// The finite elements, in equal bins from the lowest to the highest.
  std::array<std::int64_t, 10> histogram;
};

/// Nothing for an entry that is foreign or not defined.
std::vector<std::optional<Summary>> summarize(const OpenFile& file, std::span<const std::size_t> indices,
                                              const Progress& progress);

/// Two elements agree if |a - b| <= absolute + relative * |b|, or if both are NaN or the same infinity.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
};

struct Difference {
  enum class Kind { equal, close, values, shape, only_in_a, only_in_b };

  std::string name;
  Kind kind = Kind::equal;
  const FileEntry* a = nullptr;
  const FileEntry* b = nullptr;
  double largest = 0;  ///< Infinite where just one is NaN.
  std::int64_t disagreeing = 0;

  bool agrees() const { return kind == Kind::equal || kind == Kind::close; }
};

/// One for each name in either file.
std::vector<Difference> compare(const OpenFile& a, const OpenFile& b, const Naming& naming,
                                const Tolerance& tolerance, const Progress& progress);

struct Conversion {
  Naming naming;
  /// A floating dtype is given to the floating arrays, and any other to the integer ones.
  std::optional<DType> dtype;
  FileOptions options;
  bool force = false;  ///< Without it, a conversion that would lose something is refused.
};

struct Converted {
  std::size_t arrays = 0;
  FileFormat format = FileFormat::mxnet;
  std::vector<std::string> warnings;  ///< What was lost, by force.
};

Converted convert_file(OpenFile& file, const std::filesystem::path& out, const Conversion& conversion,
                       const Progress& progress);

}  // namespace ndrt::detail
