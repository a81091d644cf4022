#include "ops/layers/scale_channels.h"

#include <ndrt/runtime/detail/map_cpu.h>

#include <algorithm>

#include "ops/core/families.h"
#include "ops/engine/rows/cpu_lanes.h"
#include "ops/internal/promotion.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/tile.h"

namespace ndrt::detail {
namespace {

using Job = ChannelScaling;

std::byte* any_table(const std::array<std::byte*, Job::kTables>& tables) {
  const auto* found = std::ranges::find_if(tables, [](const std::byte* table) { return table != nullptr; });
  return found == tables.end() ? nullptr : *found;
}

Plan plan_for(const ArrayView& out, const ArrayView& x, const ArrayView* residual, int axis, std::byte* table) {
  Shape shape;
  if (table != nullptr) {
    shape.resize(x.ndim() - axis, 1);
    shape[0] = x.shape()[axis];
  }
  const ArrayView channels(table, widened(x.dtype()), shape);
  return Plan({&out, &x, residual != nullptr ? residual : &x, &channels});
}

/// The CPU goes through tiles of the plan's first two axes. An operand that is not dense along the first, or is of
/// a half type, passes through a buffer.
template <class Real>
class CpuScaling {
 public:
  explicit CpuScaling(const Job& job) : job_(job), plan_(job.plan), formula_(job.formula<Real>()) {
    // Along the channels of a dense image, the tables would pass for a transposed operand.
    plan_.operands = Job::kChannel;
    const int across = plan_.transposed_axis();
    if (across != 0) std::swap(plan_.axes[1], plan_.axes[across]);
    if (plan_.rank == 1) plan_.axes[plan_.rank++] = {1, {}};
    const Plan::Axis& along = plan_.axes[0];
    const Plan::Axis& down = plan_.axes[1];
    columns_ = std::min(along.extent, across != 0 ? kTile / 16 : kTile);
    rows_ = std::min(down.extent, kTile / columns_);
    varies_along_ = job.origin != nullptr && along.extent > 1 && along.strides[Job::kChannel] != 0;
    bool rows_follow = along.strides[Job::kChannel] == 1 && columns_ == job.channels;
    for (int k = 0; k < Job::kChannel; ++k) rows_follow &= is_buffered(k) || down.strides[k] == columns_;
    // A few channels would not fill the vectors, so several positions are one row, with the tables repeated.
    joined_ = varies_along_ && rows_follow ? std::min(rows_, ceil_div(kLeastRow, columns_)) : 1;
    fill_tables();
  }

  void run() const {
    const std::int64_t along = ceil_div(plan_.axes[0].extent, columns_);
    const std::int64_t down = ceil_div(plan_.axes[1].extent, rows_);
    const std::int64_t sheets = plan_.size / plan_.axes[0].extent / plan_.axes[1].extent;
    parallel_for(sheets * down * along, ceil_div(kMapGrain, columns_ * rows_),
                 [&](std::int64_t begin, std::int64_t end) {
                   for (std::int64_t tile = begin; tile < end; ++tile)
                     run_tile(tile % along * columns_, tile / along % down * rows_, tile / along / down);
                 });
  }

 private:
  static constexpr std::int64_t kTile = 4096;
  static constexpr std::int64_t kLeastRow = 256;

  bool is_buffered(int k) const { return plan_.axes[0].strides[k] != 1 || plan_.dtypes[k] != dtype_of<Real>; }

  void fill_tables() {
    const std::int64_t channels = job_.origin == nullptr ? 1 : job_.channels;
    // A table runs backwards where the output does.
    const bool is_reversed = varies_along_ && plan_.axes[0].strides[Job::kChannel] < 0;
    first_channel_ = job_.origin == nullptr || is_reversed ? 0 : job_.channel_at(plan_.data[Job::kChannel]);
    if (is_reversed) plan_.axes[0].strides[Job::kChannel] = 1;
    const Real defaults[] = {1, -Real{0}, formula_.slope};
    storage_.resize(Job::kTables * channels * joined_);
    for (int k = 0; k < Job::kTables; ++k) {
      Real* own = &storage_[k * channels * joined_];
      const auto* given = reinterpret_cast<const Real*>(job_.tables[k]);
      tables_[k] = given != nullptr && joined_ == 1 && !is_reversed ? given : own;
      for (std::int64_t copy = 0; tables_[k] == own && copy < joined_; ++copy) {
        Real* to = own + copy * channels;
        given == nullptr ? std::fill_n(to, channels, defaults[k])
        : is_reversed    ? std::reverse_copy(given, given + channels, to)
                         : std::copy_n(given, channels, to);
      }
    }
  }

  void run_tile(std::int64_t column, std::int64_t row, std::int64_t sheet) const {
    const auto offsets = plan_.locate(sheet, 2);
    const auto offset_in = [&](int k) {
      return offsets[k] + column * plan_.axes[0].strides[k] + row * plan_.axes[1].strides[k];
    };
    const auto in_array = [&](int k) {
      return Tile{plan_.data[k] + offset_in(k) * itemsize(plan_.dtypes[k]), plan_.dtypes[k],
                  plan_.axes[0].strides[k], plan_.axes[1].strides[k]};
    };
    const std::int64_t columns = std::min(columns_, plan_.axes[0].extent - column);
    const std::int64_t rows = std::min(rows_, plan_.axes[1].extent - row);
    alignas(64) Real buffers[2][kTile];
    Tile tiles[Job::kChannel];
    for (int k = 0; k < Job::kChannel; ++k) {
      auto* buffer = reinterpret_cast<std::byte*>(buffers[k == Job::kResidual ? 1 : 0]);
      tiles[k] = is_buffered(k) ? Tile{buffer, dtype_of<Real>, 1, columns} : in_array(k);
      if (is_buffered(k) && (k == Job::kData || (k == Job::kResidual && job_.has_residual)))
        copy_tile(tiles[k], in_array(k), columns, rows);
    }
    const std::int64_t channel = job_.origin == nullptr ? 0 : first_channel_ + offset_in(Job::kChannel);
    const std::int64_t channel_step = job_.origin == nullptr ? 0 : plan_.axes[1].strides[Job::kChannel];
    vectorized_for<Real>([&] {
      for (std::int64_t i = 0; i < rows; i += joined_) {
        const auto line = [&](int k) { return reinterpret_cast<Real*>(tiles[k].data) + i * tiles[k].row_stride; };
        const auto run_as = [&](auto varies, auto has_residual) {
          run_line<varies, has_residual>(line(Job::kOut), line(Job::kData), line(Job::kResidual),
                                         channel + i * channel_step, std::min(joined_, rows - i) * columns);
        };
        const auto run_for = [&](auto varies) {
          job_.has_residual ? run_as(varies, std::true_type{}) : run_as(varies, std::false_type{});
        };
        varies_along_ ? run_for(std::true_type{}) : run_for(std::false_type{});
      }
    });
    if (is_buffered(Job::kOut)) copy_tile(in_array(Job::kOut), tiles[Job::kOut], columns, rows);
  }

  template <bool Varies, bool HasResidual>
  void run_line(Real* out, const Real* x, const Real* residual, std::int64_t channel, std::int64_t count) const {
    const Real* scale = tables_[Job::kScale] + channel;
    const Real* shift = tables_[Job::kShift] + channel;
    const Real* slopes = tables_[Job::kSlopes] + channel;
    const Real first[] = {*scale, *shift, *slopes};
    const EpilogueFormula<Real> formula = formula_;
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      const Real scaled = Varies ? x[i] * scale[i] + shift[i] : x[i] * first[0] + first[1];
      out[i] = formula(HasResidual ? scaled + residual[i] : scaled, Varies ? slopes[i] : first[2]);
    }
  }

  const Job& job_;
  Plan plan_;
  EpilogueFormula<Real> formula_;
  std::int64_t columns_;
  std::int64_t rows_;
  std::int64_t joined_;
  std::int64_t first_channel_ = 0;
  bool varies_along_;
  std::vector<Real> storage_;
  const Real* tables_[Job::kTables] = {};
};

enum Input : std::size_t { kData, kResidual, kFirstTable };

void infer_scale_channels(Inference& call) {
  const ArrayView& x = call.input(kData);
  require_floating(x.dtype());
  if (call.has_input(kResidual)) {
    if (call.input(kResidual).shape() != x.shape())
      fail(ErrorKind::value, "expected a residual of shape {}, got {}", x.shape(), call.input(kResidual).shape());
    call.convert(kResidual, x.dtype());
  }
  for (std::size_t i = kFirstTable; i < call.num_inputs(); ++i) {
    if (!call.has_input(i)) continue;
    if (x.ndim() < 2 || call.input(i).size() != x.shape()[1])
      fail(ErrorKind::value, "expected an entry for each channel of shape {}, got shape {}", x.shape(),
           call.input(i).shape());
    call.convert(i, widened(x.dtype()));
  }
  call.output(x.shape(), x.dtype());
}

void run_scale_channels(const KernelCall& call) {
  const auto table = [&](std::size_t k) {
    return call.has_input(kFirstTable + k) ? address(call.input(kFirstTable + k)) : nullptr;
  };
  if (call.output().size() == 0) return;
  run_channel_scaling(call, {call.output(),
                             call.input(kData),
                             call.has_input(kResidual) ? &call.input(kResidual) : nullptr,
                             1,
                             {table(Job::kScale), table(Job::kShift), table(Job::kSlopes)},
                             call.options<EpilogueFormula<double>>()});
}

constexpr OpDef kScaleChannels = {
    .name = "scale_channels",
    .inputs = {{.name = "data"},
               {.name = "residual", .optional = true},
               {.name = "scale", .optional = true, .dense = true},
               {.name = "shift", .optional = true, .dense = true},
               {.name = "slopes", .optional = true, .dense = true}},
    .options = describe_options<EpilogueFormula<double>>(),
    .infer = infer_scale_channels,
    .cpu = run_scale_channels,
    .gpu = run_scale_channels,
    .constant = true,
    .in_place = true,
};

}  // namespace

ChannelScaling::ChannelScaling(const ArrayView& out, const ArrayView& x, const ArrayView* residual, int axis,
                               const std::array<std::byte*, kTables>& channel_tables,
                               const EpilogueFormula<double>& formula)
    : tables(channel_tables),
      origin(any_table(tables)),
      channels(origin == nullptr ? 1 : x.shape()[axis]),
      has_residual(residual != nullptr),
      epilogue(formula),
      plan(plan_for(out, x, residual, axis, origin)) {}

void run_channel_scaling([[maybe_unused]] const KernelCall& call, const ChannelScaling& job) {
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return scale_channels_on_gpu(job, call.stream());
#endif
  visit_real(job.plan.dtypes[Job::kOut], [&]<class Real>(Real) { CpuScaling<Real>(job).run(); });
}

NDRT_API void scale_channels(const NDArray& x, const NDArray& scale, const NDArray& shift, const NDArray& residual,
                             const Epilogue& epilogue, const NDArray& out) {
  call_op(kScaleChannels, {x, residual, scale, shift, epilogue.slopes}, EpilogueFormula<double>(epilogue), out);
}

}  // namespace ndrt::detail
