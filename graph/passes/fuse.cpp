// A step joins the chain that ends in its input, if nothing else uses that input. The chain then runs in the step's
// place, where a residual is ready too.

#include <cmath>
#include <utility>

#include "graph/passes/passes.h"

namespace ndrt::detail::plan {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Fuser {
 public:
  explicit Fuser(Program& program)
      : program_(program),
        values_(program.values),
        uses_(program.count_uses()),
        open_(values_.size()),
        is_from_layer_(values_.size()) {}

  void run() {
    for (Step& step : program_.steps) {
      if (!can_fuse(step) || join(step)) continue;
      const bool is_layer = step.is({"convolution", "deconvolution", "fully_connected"});
      Step chained = {.inputs = {step.inputs[0], kNone}, .outputs = step.outputs, .name = step.name};
      Chain& chain = chained.chain.emplace();
      if (!(is_layer ? start_layer(step, chained, chain) : extend(chained, chain, step, 0))) continue;
      is_from_layer_[step.outputs[0]] = is_layer;
      // A lone add or relu has a kernel of its own.
      const bool replaces_step = is_layer || step.is({"batch_norm", "LeakyReLU"});
      open_[step.outputs[0]] = std::make_unique<Open>(Open{&step, std::move(chained), replaces_step});
    }
    for (const std::unique_ptr<Open>& open : open_) {
      if (open != nullptr && open->replaces_step) *open->place = std::move(open->chained);
    }
    std::erase_if(program_.steps, [](const Step& step) { return step.outputs.empty() && step.op == nullptr; });
  }

 private:
  /// A chain that the next step may join, and the step that it would replace.
  struct Open {
    Step* place;
    Step chained;
    bool replaces_step;
  };

  bool can_fuse(const Step& step) const {
    if (step.is_opaque || step.outputs.size() != 1 || step.inputs.empty()) return false;
    const Value& out = values_[step.outputs[0]];
    return !out.is_constant && is_floating(out.dtype) && out.shape.size() >= 2 && out.size() > 0;
  }

  bool is_constant(ValueId id) const { return values_[id].is_constant; }

  bool start_layer(const Step& step, Step& chained, Chain& chain) const {
    const Value& x = values_[step.inputs[0]];
    const Value& out = values_[step.outputs[0]];
    chain.weight = step.inputs[1];
    chain.bias = step.inputs.size() > 2 ? step.inputs[2] : kNone;
    chained.op = step.op;
    chained.options = step.options;
    const auto layout = step.attr<std::string>("layout", "");
    const bool has_channels_second = step.is({"fully_connected"}) ? out.shape.size() == 2 : !layout.ends_with('C');
    return has_channels_second && is_constant(chain.weight) && is_constant(chain.bias) && x.size() > 0 &&
           x.dtype == out.dtype && values_[chain.weight].dtype == out.dtype;
  }

  bool join(Step& step) {
    // Of two chains that are added, the later takes the other as its residual.
    std::size_t first = 0;
    if (step.inputs.size() == 2 && open_[step.inputs[0]] && open_[step.inputs[1]])
      first = open_[step.inputs[1]]->place > open_[step.inputs[0]]->place ? 1 : 0;
    for (const std::size_t side : {first, 1 - first}) {
      if (side >= step.inputs.size() || uses_[step.inputs[side]] != 1) continue;
      std::unique_ptr<Open>& open = open_[step.inputs[side]];
      if (open == nullptr) continue;
      Step& chained = open->chained;
      if (!chained.chain || !extend(chained, *chained.chain, step, side)) continue;
      chained.outputs = step.outputs;
      is_from_layer_[step.outputs[0]] = is_from_layer_[step.inputs[side]];
      *std::exchange(open->place, &step) = {};
      open->replaces_step = true;
      open_[chained.outputs[0]] = std::move(open);
      return true;
    }
    return false;
  }

  /// Adds `step`, which takes the chain's result as input `side`. If it cannot, nothing changes.
  bool extend(Step& chained, Chain& chain, const Step& step, std::size_t side) const {
    const Value& x = values_[step.inputs[side]];
    if (!x.is_like(values_[step.outputs[0]]) || x.is_constant) return false;
    const ValueId other = step.inputs.size() == 2 ? step.inputs[1 - side] : kNone;
    if (!chain.has_activation && chained.inputs[1] == kNone) {
      if (step.is({"add"}) && !is_constant(other) && x.is_like(values_[other])) {
        chained.inputs[1] = other;
        return true;
      }
      if (add_term(chain, step, side, other)) return true;
    }
    if (chain.has_activation && chained.inputs[1] == kNone && add_last_factor(chain, step, side, other))
      return true;
    const bool was_added = (side == 0 && add_slope(chain, step, other)) || add_bounds(chain.epilogue, step, other);
    chain.has_activation |= was_added;
    return was_added;
  }

  bool add_term(Chain& chain, const Step& step, std::size_t side, ValueId other) const {
    using enum Term::Kind;
    const Shape& shape = values_[step.outputs[0]].shape;
    if (step.is({"batch_norm"})) {
      std::vector<ValueId> operands(step.inputs.begin() + 1, step.inputs.end());
      const auto axis = step.attr<std::int64_t>("axis", 1);
      const auto is_given = [&](ValueId id) { return id != kNone && is_constant(id); };
      if ((axis != 1 && axis != 1 - std::ssize(shape)) || !std::ranges::all_of(operands, is_given)) return false;
      if (step.attr("fix_gamma", false)) operands[0] = kNone;
      chain.terms.push_back({batch_norm, std::move(operands), step.attr("eps", 0.0)});
      return true;
    }
    // Arithmetic without a layer may be on indices or coordinates, which another rounding would spoil.
    if (chain.terms.empty() && !is_from_layer_[step.inputs[side]]) return false;
    if (!step.is({"add", "subtract", "multiply", "divide"}) || !is_per_channel(other, shape)) return false;
    const Term::Kind kind = step.is({"add"})        ? add
                            : step.is({"multiply"}) ? multiply
                            : step.is({"divide"})   ? divide
                            : side == 0             ? subtract
                                                    : subtract_from;
    if (values_[other].is_number()) {
      // In the weights, an extreme factor would overflow, vanish or turn an infinity into NaN.
      const double size = std::abs(values_[other].array.item<double>());
      if (!(size < 1e6) || ((kind == multiply || kind == divide) && size < 1e-6)) return false;
    }
    if (kind == divide && (side != 0 || !values_[other].is_number())) return false;
    chain.terms.push_back({kind, {other}});
    return true;
  }

  /// A positive factor after the activation, as in a hard sigmoid, may as well come before it.
  bool add_last_factor(Chain& chain, const Step& step, std::size_t side, ValueId other) const {
    if (!step.is({"multiply", "divide"}) || !values_[other].is_number()) return false;
    const auto number = values_[other].array.item<double>();
    if (!(number > 0) || !add_term(chain, step, side, other)) return false;
    for (double* bound : {&chain.epilogue.lowest, &chain.epilogue.highest})
      *bound = step.is({"multiply"}) ? *bound * number : *bound / number;
    return true;
  }

  bool is_per_channel(ValueId id, const Shape& data) const {
    const Value& value = values_[id];
    const std::int64_t channel_axis = 1 + std::ssize(value.shape) - std::ssize(data);
    return value.is_constant &&
           (value.size() == 1 || (channel_axis >= 0 && value.size() == value.shape[channel_axis]));
  }

  bool add_slope(Chain& chain, const Step& step, ValueId other) const {
    if (chain.has_activation) return false;
    if (step.is({"leaky_relu"})) {
      chain.epilogue.slope = step.attr("slope", 1.0);
      return true;
    }
    if (!step.is({"LeakyReLU"}) || other == kNone || !is_constant(other)) return false;
    chain.slopes = other;
    return true;
  }

  bool add_bounds(Epilogue& epilogue, const Step& step, ValueId other) const {
    double lowest = -kInfinity;
    double highest = kInfinity;
    if (step.is({"relu"})) {
      lowest = 0;
    } else if (step.is({"clip"})) {
      lowest = step.attr("a_min", lowest);
      highest = step.attr("a_max", highest);
    } else if (step.is({"maximum", "minimum"}) && values_[other].is_number()) {
      (step.is({"maximum"}) ? lowest : highest) = values_[other].array.item<double>();
    } else {
      return false;
    }
    if (!(lowest <= highest)) return false;
    epilogue.lowest = std::clamp(epilogue.lowest, lowest, highest);
    epilogue.highest = std::clamp(epilogue.highest, lowest, highest);
    return true;
  }

  Program& program_;
  const std::vector<Value>& values_;
  std::vector<std::size_t> uses_;
  std::vector<std::unique_ptr<Open>> open_;  ///< By the value that it ends in.
  std::vector<bool> is_from_layer_;
};

}  // namespace

void fuse(Program& program) { Fuser(program).run(); }

}  // namespace ndrt::detail::plan
