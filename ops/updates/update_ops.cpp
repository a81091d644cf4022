// The steps of one weight: MXNet's update ops, and what an optimizer's own `update` calls.

#include <ndrt/ops/autograd.h>
#include <ndrt/ops/updates.h>

#include "ops/core/families.h"
#include "ops/internal/promotion.h"
#include "ops/updates/update_kernel.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/layout.h"

namespace ndrt {
namespace detail {
namespace {

constexpr std::size_t kFirstOwnState = kGradient + 1;

void infer_single(Inference& call, const AnyRule& rule) {
  const ArrayView& weight = call.input(kWeight);
  const std::size_t states = states_in_use(rule);
  if (call.num_inputs() != kFirstOwnState + states) {
    fail(ErrorKind::value, "these settings need {} arrays as the state, got {}; call create_state again", states,
         call.num_inputs() - kFirstOwnState);
  }
  for (std::size_t i = 0; i < call.num_inputs(); ++i) {
    const ArrayView& input = call.input(i);
    require_floating(input.dtype());
    if (input.shape() != weight.shape()) {
      fail(ErrorKind::value, "the weight has shape {}, but {} has shape {}", weight.shape(),
           i == kGradient ? "the gradient" : "a state", input.shape());
    }
    const DType dtype = i < kFirstOwnState ? weight.dtype() : widened(weight.dtype());
    if (input.dtype() != dtype) call.convert(i, dtype);
  }
  call.output(weight.shape(), weight.dtype());
  declare_update_workspace(call, rule, 1);
}

void run_single(const KernelCall& call, const SingleUpdate& single, void (*run)(const UpdateCall&)) {
  const ArrayView& result = call.output();
  if (result.size() == 0) return;
  for (std::size_t i = kFirstOwnState; i < call.num_inputs(); ++i) {
    bool overlaps = may_overlap(call.input(i), result);
    for (std::size_t k = kFirstOwnState; k < i; ++k) overlaps |= may_overlap(call.input(i), call.input(k));
    if (overlaps) fail(ErrorKind::value, "the result and each state need memory of their own");
  }
  const StepRates rates{.learning_rates = {single.lr}};
  const RateTerms terms{.wd = single.wd, .t = single.t};
  run({call, {single.settings, &rates, {&terms, 1}, {&single.position, 1}, single.parameters}, &result});
}

template <class Options>
Options options_of(SingleUpdate (*)(const Options&));

/// Completes a record. `kDescribe` takes its options.
template <auto kDescribe>
constexpr OpDef update_op(OpDef op) {
  using Options = decltype(options_of(kDescribe));
  op.infer = [](Inference& call) { infer_single(call, kDescribe(call.options<Options>()).settings.rule); };
  op.cpu = [](const KernelCall& call) { run_single(call, kDescribe(call.options<Options>()), update_on_cpu); };
  op.gpu = NDRT_IF_CUDA(
      [](const KernelCall& call) { run_single(call, kDescribe(call.options<Options>()), update_on_gpu); });
  op.constant = op.dense_outputs = op.in_place = true;
  return op;
}

constexpr InputDef kWeightInput = {.name = "weight", .dense = true};
constexpr InputDef kGradInput = {.name = "grad", .dense = true};
constexpr InputDef state(const char* name) { return {.name = name, .dense = true, .state = true}; }

SingleUpdate as_given(const SingleUpdate& update) { return update; }

constexpr OpDef kUpdateWeight = update_op<as_given>({
    .name = "update_weight",
    .inputs = {kWeightInput,
               kGradInput,
               {.name = "states", .optional = true, .variadic = true, .dense = true, .state = true}},
    .options = describe_options<SingleUpdate>(),
    .error_name = "update",
});

double limit_of(double setting) { return setting < 0 ? math::kInfinity<double> : setting; }

SingleUpdate with(const AnyRule& rule, const auto& options) {
  return {{rule, options.rescale_grad, limit_of(options.clip_gradient)}, options.lr, options.wd};
}

SingleUpdate sgd(const SgdUpdateOptions& o) { return with(SgdRule{}, o); }
SingleUpdate sgd_mom(const MomentumUpdateOptions& o) { return with(SgdRule{{}, o.momentum, true}, o); }
SingleUpdate nag_mom(const MomentumUpdateOptions& o) { return with(SgdRule{{}, o.momentum, true, true}, o); }
SingleUpdate signsgd(const SgdUpdateOptions& o) { return with(SignumRule{}, o); }
SingleUpdate signum(const SignumUpdateOptions& o) { return with(SignumRule{{}, o.momentum, o.wd_lh, true}, o); }
SingleUpdate ftrl(const FtrlUpdateOptions& o) { return with(FtrlRule{{}, o.lamda1, o.beta}, o); }

SingleUpdate adam(const AdamUpdateOptions& o) {
  return with(AdamRule{{}, o.beta1, o.beta2, o.epsilon, false, false}, o);
}

SingleUpdate ftml(const FtmlUpdateOptions& o) {
  if (o.t < 1) fail(ErrorKind::value, "expected a t of 1 or more, got {}", o.t);
  SingleUpdate update = with(FtmlRule{{}, o.beta1, o.beta2, o.epsilon}, o);
  update.t = o.t;
  return update;
}

template <bool kCentered>
SingleUpdate rmsprop(const RmsPropUpdateOptions& o) {
  return with(RmsPropRule{{}, o.gamma1, o.gamma2, o.epsilon, limit_of(o.clip_weights), kCentered}, o);
}

/// In MXNet's order: `lr`, the fields `before`, those that all have, and the fields `after`.
template <class Options>
constexpr auto fields(const auto&... before) {
  return [=](const auto&... after) {
    return describe_options<Options>(
        required(field<&Options::lr>("lr", "The learning rate.")), before...,
        field<&Options::wd>("wd", "The weight decay."),
        field<&Options::rescale_grad>("rescale_grad", "What the gradient is multiplied by first."),
        field<&Options::clip_gradient>(std::is_same_v<Options, FtmlUpdateOptions> ? "clip_grad" : "clip_gradient",
                                       "Limits each element, unless it is negative."),
        after...);
  };
}

template <class Options>
constexpr Field kMomentum = field<&Options::momentum>("momentum", "The decay of `mom`.");
constexpr Field kGamma1 = field<&RmsPropUpdateOptions::gamma1>("gamma1", "The decay of the running means.");
constexpr Field kUnderRoot = field<&RmsPropUpdateOptions::epsilon>("epsilon", "Added under the root.");
constexpr Field kClipWeights =
    field<&RmsPropUpdateOptions::clip_weights>("clip_weights", "Limits each new weight, unless it is negative.");

constexpr OpDef kSgdUpdate = update_op<sgd>({
    .name = "sgd_update",
    .doc = "The weight after a step of SGD. To change the weight itself, pass it as `out`.",
    .inputs = {kWeightInput, kGradInput},
    .options = fields<SgdUpdateOptions>()(kLazyUpdateField),
});

constexpr OpDef kSgdMomUpdate = update_op<sgd_mom>({
    .name = "sgd_mom_update",
    .doc = "The weight after a step of SGD with momentum. It updates `mom`.",
    .inputs = {kWeightInput, kGradInput, state("mom")},
    .options = fields<MomentumUpdateOptions>(kMomentum<MomentumUpdateOptions>)(kLazyUpdateField),
});

constexpr OpDef kNagMomUpdate = update_op<nag_mom>({
    .name = "nag_mom_update",
    .doc = "The weight after a step of NAG. It updates `mom`.",
    .inputs = {kWeightInput, kGradInput, state("mom")},
    .options = fields<MomentumUpdateOptions>(kMomentum<MomentumUpdateOptions>)(),
});

constexpr OpDef kSignSgdUpdate = update_op<signsgd>({
    .name = "signsgd_update",
    .doc = "The weight after a step of Signum without momentum.",
    .inputs = {kWeightInput, kGradInput},
    .options = fields<SgdUpdateOptions>()(),
});

constexpr OpDef kSignumUpdate = update_op<signum>({
    .name = "signum_update",
    .doc = "The weight after a step of Signum. It updates `mom`.",
    .inputs = {kWeightInput, kGradInput, state("mom")},
    .options = fields<SignumUpdateOptions>(kMomentum<SignumUpdateOptions>)(
        field<&SignumUpdateOptions::wd_lh>("wd_lh", "A decay that stays out of the momentum.")),
});

constexpr OpDef kAdamUpdate = update_op<adam>({
    .name = "adam_update",
    .doc = "The weight after a step of Adam, whose bias correction must be in `lr`. It updates `mean` and `var`.",
    .inputs = {kWeightInput, kGradInput, state("mean"), state("var")},
    .options = fields<AdamUpdateOptions>(
        field<&AdamUpdateOptions::beta1>("beta1", "The decay of `mean`."),
        field<&AdamUpdateOptions::beta2>("beta2", "The decay of `var`."),
        field<&AdamUpdateOptions::epsilon>("epsilon", "Added to the root."))(kLazyUpdateField),
});

constexpr OpDef kRmsPropUpdate = update_op<rmsprop<false>>({
    .name = "rmsprop_update",
    .doc = "The weight after a step of RMSProp. It updates `n`, the mean square.",
    .inputs = {kWeightInput, kGradInput, state("n")},
    .options = fields<RmsPropUpdateOptions>(kGamma1, kUnderRoot)(kClipWeights),
});

constexpr OpDef kRmsPropAlexUpdate = update_op<rmsprop<true>>({
    .name = "rmspropalex_update",
    .doc = "The weight after a step of centered RMSProp. It updates the mean square `n`, the mean `g` and `delta`.",
    .inputs = {kWeightInput, kGradInput, state("n"), state("g"), state("delta")},
    .options = fields<RmsPropUpdateOptions>(
        kGamma1, field<&RmsPropUpdateOptions::gamma2>("gamma2", "The decay of `delta`."), kUnderRoot)(kClipWeights),
});

constexpr OpDef kFtrlUpdate = update_op<ftrl>({
    .name = "ftrl_update",
    .doc = "The weight after a step of Ftrl. It updates `z` and `n`.",
    .inputs = {kWeightInput, kGradInput, state("z"), state("n")},
    .options = fields<FtrlUpdateOptions>(field<&FtrlUpdateOptions::lamda1>("lamda1", "The L1 penalty."),
                                         field<&FtrlUpdateOptions::beta>("beta", "Added to the root of `n`."))(),
});

constexpr OpDef kFtmlUpdate = update_op<ftml>({
    .name = "ftml_update",
    .doc = "The weight after a step of FTML. It updates `d`, `v` and `z`.",
    .inputs = {kWeightInput, kGradInput, state("d"), state("v"), state("z")},
    .options =
        fields<FtmlUpdateOptions>(field<&FtmlUpdateOptions::beta1>("beta1", "The decay of `z`."),
                                  field<&FtmlUpdateOptions::beta2>("beta2", "The decay of `v`."),
                                  field<&FtmlUpdateOptions::epsilon>("epsilon", "Added to the root."),
                                  required(field<&FtmlUpdateOptions::t>("t", "This update's number, from 1.")))(),
});

}  // namespace

OpList update_ops() {
  return {&kSgdUpdate,  &kSgdMomUpdate,  &kNagMomUpdate,      &kSignSgdUpdate, &kSignumUpdate,
          &kAdamUpdate, &kRmsPropUpdate, &kRmsPropAlexUpdate, &kFtrlUpdate,    &kFtmlUpdate};
}

void update_weight(Arrays arrays, const SingleUpdate& update) {
  const autograd::Pause pause;
  call_op(kUpdateWeight, arrays, update, arrays[kWeight]);
}

}  // namespace detail

NDArray sgd_update(const NDArray& weight, const NDArray& grad, const SgdUpdateOptions& options,
                   const NDArray& out) {
  return call_op(detail::kSgdUpdate, {weight, grad}, options, out);
}

NDArray sgd_mom_update(const NDArray& weight, const NDArray& grad, const NDArray& mom,
                       const MomentumUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kSgdMomUpdate, {weight, grad, mom}, options, out);
}

NDArray nag_mom_update(const NDArray& weight, const NDArray& grad, const NDArray& mom,
                       const MomentumUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kNagMomUpdate, {weight, grad, mom}, options, out);
}

NDArray signsgd_update(const NDArray& weight, const NDArray& grad, const SgdUpdateOptions& options,
                       const NDArray& out) {
  return call_op(detail::kSignSgdUpdate, {weight, grad}, options, out);
}

NDArray signum_update(const NDArray& weight, const NDArray& grad, const NDArray& mom,
                      const SignumUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kSignumUpdate, {weight, grad, mom}, options, out);
}

NDArray adam_update(const NDArray& weight, const NDArray& grad, const NDArray& mean, const NDArray& var,
                    const AdamUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kAdamUpdate, {weight, grad, mean, var}, options, out);
}

NDArray rmsprop_update(const NDArray& weight, const NDArray& grad, const NDArray& n,
                       const RmsPropUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kRmsPropUpdate, {weight, grad, n}, options, out);
}

NDArray rmspropalex_update(const NDArray& weight, const NDArray& grad, const NDArray& n, const NDArray& g,
                           const NDArray& delta, const RmsPropUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kRmsPropAlexUpdate, {weight, grad, n, g, delta}, options, out);
}

NDArray ftrl_update(const NDArray& weight, const NDArray& grad, const NDArray& z, const NDArray& n,
                    const FtrlUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kFtrlUpdate, {weight, grad, z, n}, options, out);
}

NDArray ftml_update(const NDArray& weight, const NDArray& grad, const NDArray& d, const NDArray& v,
                    const NDArray& z, const FtmlUpdateOptions& options, const NDArray& out) {
  return call_op(detail::kFtmlUpdate, {weight, grad, d, v, z}, options, out);
}

}  // namespace ndrt
