#include "ops/layers/dropout.h"

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/layers.h>
#include <ndrt/runtime/detail/map_cpu.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/random/philox_batch.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

struct MaskOptions {
  double p = 0;
  Shape drawn;  ///< The mask's shape, which broadcasts to the data's.
};

/// Calls `use(first, count, words)` with the random word of each element, some hundreds at a time.
template <class Use>
void for_each_words(const DropoutMask& mask, const Use& use) {
  constexpr std::int64_t kBlocks = RandomBatch::kMostBlocks;
  constexpr std::int64_t kWords = kBlocks * DropoutMask::kPerBlock;
  mask.save();
  parallel_for(ceil_div(mask.size, kWords), grain_for(4 * kWords), [&](std::int64_t begin, std::int64_t end) {
    vectorized([use, begin, end, size = mask.size, draw = mask.own_draw()] {
      for (std::int64_t chunk = begin; chunk < end; ++chunk) {
        const std::int64_t count = smaller(kWords, size - chunk * kWords);
        std::uint32_t words[kWords];
        const auto blocks = static_cast<int>(ceil_div(count, DropoutMask::kPerBlock));
        const RandomBatch batch(draw, chunk * kBlocks, blocks);
        for (int block = 0; block < blocks; ++block) {
          for (int k = 0; k < DropoutMask::kPerBlock; ++k)
            words[block * DropoutMask::kPerBlock + k] = batch.words[k][block];
        }
        use(chunk * kWords, count, words);
      }
    });
  });
}

void dropout_on_cpu(const DropoutJob& job) {
  if (job.mask != nullptr) {
    for_each_words(job.draws, [mask = job.draws, kept = reinterpret_cast<std::uint8_t*>(address(*job.mask))](
                                  std::int64_t first, std::int64_t count, const std::uint32_t* words) {
      for (std::int64_t i = 0; i < count; ++i) kept[first + i] = mask.keeps(words[i]);
    });
  }
  visit_domain<Domain::real>(job.out.dtype(), [&]<class T>(T) {
    const ScaleKept<Compute<T>> scale_kept{static_cast<Compute<T>>(job.scale)};
    if (job.mask != nullptr) return map_on_cpu<T, T, bool>(scale_kept, job.out, job.in, *job.mask);
    if constexpr (!kIsHalf<T>) {
      for_each_words(job.draws, [scale_kept, mask = job.draws, in = job.in.data<T>(), out = job.out.data<T>()](
                                    std::int64_t first, std::int64_t count, const std::uint32_t* words) {
        for (std::int64_t i = 0; i < count; ++i) out[first + i] = scale_kept(in[first + i], mask.keeps(words[i]));
      });
    }
  });
}

/// The forward has the data as its input. The backward has the output's gradient, and the draw.
void infer_masked(Inference& call) {
  const ArrayView& x = call.input(0);
  const Shape& drawn = call.options<MaskOptions>().drawn;
  call.output(x.shape(), x.dtype());
  if (call.is_recorded()) call.saved_output({sizeof(Draw) / sizeof(std::int64_t)}, DType::int64);
  const bool has_kernel = call.context().is_gpu() ? x.is_dense() || is_turned_in_tiles(x)
                                                  : x.is_dense() && x.dtype() == widened(x.dtype());
  const bool is_one_pass = has_kernel && drawn == x.shape();
  if (!is_one_pass) call.workspace(checked_size(drawn) + 1);
}

void run_masked(const KernelCall& call) {
  const auto& options = call.options<MaskOptions>();
  const bool is_backward = call.num_inputs() > 1;
  const ArrayView* saved = is_backward ? &call.input(1) : call.num_outputs() > 1 ? &call.output(1) : nullptr;
  const auto threshold = static_cast<std::uint64_t>((1 - options.p) * 0x1p32);
  const ArrayView mask(call.workspace().data(), DType::bool_, options.drawn);
  const DropoutJob job{.draws = {.draw = is_backward ? Draw{} : next_draw(),
                                 .saved = saved == nullptr ? nullptr : reinterpret_cast<Draw*>(address(*saved)),
                                 .is_backward = is_backward,
                                 .keeps_all = threshold > UINT32_MAX,
                                 .threshold = static_cast<std::uint32_t>(threshold),
                                 .size = mask.size()},
                       .scale = options.p == 1 ? 1 : 1 / (1 - options.p),
                       .in = call.input(0),
                       .out = call.output(),
                       .mask = call.workspace().empty() ? nullptr : &mask};
#if NDRT_WITH_CUDA
  if (call.context().is_gpu()) return dropout_on_gpu(job, call.stream());
#endif
  dropout_on_cpu(job);
}

constexpr OpDef kDropoutBackward = {
    .name = "dropout_backward",
    .inputs = {{.name = "output_grad"}, {.name = "draw"}},
    .options = describe_options<MaskOptions>(),
    .infer = infer_masked,
    .cpu = run_masked,
    .gpu = run_masked,
    .constant = true,
    .dense_outputs = true,
    .error_name = "dropout",
};

constexpr OpDef kActiveDropout = {
    .name = "active_dropout",
    .inputs = {{.name = "data"}},
    .options = describe_options<MaskOptions>(),
    .infer = infer_masked,
    .cpu = run_masked,
    .gpu = run_masked,
    .gradient =
        [](Backward& call) {
          call.set_grad(
              0, call_op(kDropoutBackward, {call.output_grad(), call.output(1)}, call.options<MaskOptions>()));
        },
    .dense_outputs = true,
    .random = true,
    .error_name = "dropout",
};

struct DropoutAttrs : DropoutOptions {
  double p = 0.5;
  std::optional<bool> cudnn_off;
};

NDArray dropout_forward(const NDArray& x, const DropoutAttrs& attrs) {
  require_floating(x.dtype());
  if (!(attrs.p >= 0 && attrs.p <= 1))
    fail(ErrorKind::value, "expected a probability from 0 to 1, got {}", attrs.p);
  Shape drawn = x.shape();
  for (const std::int64_t axis : attrs.axes) drawn[normalize_axis(axis, x.ndim())] = 1;
  // A copy, so that a write to the result does the same in both modes.
  if (attrs.p == 0 || (attrs.mode == DropoutMode::training && !autograd::is_training())) return x.copy();
  return call_op(kActiveDropout, {x}, MaskOptions{attrs.p, drawn});
}

constexpr OpDef kDropout = composite<dropout_forward>({
    .name = "dropout",
    .aliases = {"Dropout"},
    .doc = "Zeroes each element with probability p, and divides the rest by 1 - p.",
    .options = describe_options<DropoutAttrs>(
        field<&DropoutAttrs::p>("p", "The probability of a zero."),
        field<&DropoutOptions::mode, DropoutAttrs>("mode", "When it acts.", {"training", "always"}),
        field<&DropoutOptions::axes, DropoutAttrs>("axes", "One draw serves a whole line along each of these."),
        field<&DropoutAttrs::cudnn_off>("cudnn_off", "It changes nothing.")),
});

}  // namespace

bool is_turned_in_tiles(const ArrayView& x) {
  if (x.size() == 0 || x.dtype() == DType::float64) return false;
  const ArrayView in(nullptr, x.dtype(), x.shape(), x.strides());
  const ArrayView out(nullptr, x.dtype(), x.shape());
  const Plan plan({&out, &in});
  const int across = plan.transposed_axis();
  return across != 0 && plan.rank <= 3 && plan.axes[0].extent >= 32 && plan.axes[across].extent >= 32 &&
         std::abs(plan.axes[0].strides[1]) < (1 << 28);
}

OpList dropout_ops() { return {&kDropout}; }

}  // namespace detail

NDArray dropout(const NDArray& x, double p, const DropoutOptions& options) {
  return call_op(detail::kDropout, {x}, detail::DropoutAttrs{options, p});
}

}  // namespace ndrt
