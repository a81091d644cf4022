// Works out a chain's scale and shift, in float64, and hands them to the kernel or folds them into the weights.

#include <ndrt/ops/elementwise.h>
#include <ndrt/runtime/from_host.h>

#include <cmath>
#include <utility>

#include "graph/passes/constants.h"
#include "ops/internal/convolution_call.h"
#include "ops/internal/promotion.h"
#include "ops/internal/reshape.h"
#include "runtime/internal/fail.h"

namespace ndrt::detail::plan {
namespace {

using Channels = std::vector<double>;

class Preparation {
 public:
  Preparation(const Program& program, const Step& step, const Chain& chain, Constants& constants)
      : step_(step),
        chain_(chain),
        constants_(constants),
        out_(program.values[step.outputs[0]]),
        weight_shape_(program.values[chain.weight].shape) {}

  std::string key() const {
    const Epilogue& epilogue = chain_.epilogue;
    std::string text = fmt::format("chain {} {} {} {} {} {} {} {} {} {} {}", out_.dtype, out_.context, channels(),
                                   step_.op != nullptr ? Constants::key(step_) : "", constants_.key(chain_.weight),
                                   constants_.key(chain_.bias), step_.inputs[1] != kNone, epilogue.slope,
                                   epilogue.lowest, epilogue.highest, constants_.key(chain_.slopes));
    for (const Term& term : chain_.terms) {
      text += fmt::format(";{} {}", static_cast<int>(term.kind), term.eps);
      for (const ValueId id : term.operands) text += ',' + constants_.key(id);
    }
    return text;
  }

  Fused make() const {
    Fused fused{.epilogue = chain_.epilogue};
    if (chain_.bias != kNone || !chain_.terms.empty()) {
      Channels scale(channels(), 1);
      Channels shift = read(chain_.bias, 0);
      for (const Term& term : chain_.terms) apply(term, scale, shift);
      fused.scale = to_array(scale, 1);
      fused.shift = to_array(shift, 0);
    }
    if (chain_.slopes != kNone) fused.epilogue.slopes = to_array(read(chain_.slopes, 1), 1);
    if (chain_.weight == kNone) return fused;

    const auto options = convolution_options(*step_.op, step_.options.get());
    const bool has_residual = step_.inputs[1] != kNone;
    const NDArray packed = options && out_.dtype == DType::float32 ? constants_.packed(chain_.weight) : NDArray();
    NDArray weight = packed.defined() ? placeholder(weight_shape_, cpu()) : constants_.array(chain_.weight);
    // Scaled before it is rounded, since BatchNorm may make up for weights that are too small for a half type.
    if (weight.dtype() != out_.dtype) weight = scaled(weight, std::exchange(fused.scale, {}));
    if (options) {
      if (auto kernel =
              fuse_convolution({*options, weight, fused.scale, fused.shift, has_residual, fused.epilogue, packed}))
        return {.convolution = std::move(kernel)};
    }
    return {.epilogue = fused.epilogue,
            .weight = scaled(weight, fused.scale),
            .bias = fused.shift.defined() ? with_dtype(fused.shift, out_.dtype) : NDArray()};
  }

 private:
  std::size_t channels() const { return out_.shape[1]; }

  Channels read(ValueId id, double otherwise) const {
    Channels entries = id == kNone ? Channels{otherwise} : constants_.array(id).to_vector<double>();
    entries.resize(channels(), double{entries[0]});
    return entries;
  }

  /// Undefined if every entry is `neutral`.
  NDArray to_array(const Channels& entries, double neutral) const {
    if (std::ranges::count(entries, neutral) == std::ssize(entries)) return {};
    const NDArray wide = copy_from_host(entries.data(), channels(), DType::float64, {out_.shape[1]}, cpu());
    return wide.astype(widened(out_.dtype)).as_in_context(out_.context);
  }

  void apply(const Term& term, Channels& scale, Channels& shift) const {
    std::vector<Channels> operands;
    for (const ValueId id : term.operands) operands.push_back(read(id, 1));
    for (std::size_t c = 0; c < channels(); ++c) {
      const double first = operands[0][c];
      double factor = 1;
      double added = 0;
      switch (term.kind) {
        case Term::Kind::add: added = first; break;
        case Term::Kind::subtract: added = -first; break;
        case Term::Kind::multiply: factor = first; break;
        case Term::Kind::divide: factor = 1 / first; break;
        case Term::Kind::subtract_from:
          factor = -1;
          added = first;
          break;
        case Term::Kind::batch_norm:
          factor = first / std::sqrt(operands[3][c] + term.eps);
          added = operands[1][c] - operands[2][c] * factor;
      }
      scale[c] *= factor;
      shift[c] = shift[c] * factor + added;
    }
  }

  /// In the step's dtype, with each filter multiplied by its scale, if there is one.
  NDArray scaled(const NDArray& weight, const NDArray& scale) const {
    if (!scale.defined()) return with_dtype(weight, out_.dtype);
    // A deconvolution's filters are on axis 1, within each group.
    const bool is_transposed = step_.is({"deconvolution"});
    const std::int64_t groups = is_transposed ? step_.attr<std::int64_t>("num_group", 1) : 1;
    const std::int64_t rows = is_transposed ? weight.shape()[0] / groups : 1;
    const std::int64_t filters = out_.shape[1] / groups;
    const NDArray blocks =
        reshape_exactly(weight, {groups, rows, filters, weight.size() / (groups * rows * filters)});
    const NDArray product = multiply(blocks, reshape_exactly(scale, {groups, 1, filters, 1}));
    return reshape_exactly(with_dtype(product, out_.dtype), weight.shape());
  }

  const Step& step_;
  const Chain& chain_;
  Constants& constants_;
  const Value& out_;
  const Shape& weight_shape_;
};

}  // namespace

std::shared_ptr<const Fused> prepare_chain(const Program& program, const Step& step, const Chain& chain,
                                           Constants& constants, Cache& cache) {
  const Preparation preparation(program, step, chain, constants);
  const std::string key = preparation.key();
  const std::shared_ptr<const Fused> found = cache.find<Fused>(key);
  return found != nullptr ? found : cache.insert(key, preparation.make());
}

}  // namespace ndrt::detail::plan
