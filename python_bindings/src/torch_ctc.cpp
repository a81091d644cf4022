// CTC for ndrt.torch. Tensors are only looked at, through DLPack: PyTorch keeps their memory, which is valid in the
// order of its stream. New tensors come from PyTorch's own functions, since only those work with record_stream.

#include <ndrt/ops/ctc.h>
#include <ndrt/ops/views.h>
#include <ndrt/runtime/dlpack.h>
#include <ndrt/runtime/from_host.h>

#include <algorithm>
#include <array>

#include "ops/internal/ctc/embedded.h"
#include "python_bindings/src/convert.h"
#include "runtime/internal/arena.h"
#include "runtime/internal/checks.h"
#include "runtime/internal/dlpack_abi.h"

namespace ndrt::python {
namespace {

namespace ctc = detail::ctc;
namespace dl = detail::dl;

/// DLPack's DLPackExchangeAPI, as far as we use it. Its calls make no Python objects.
struct ExchangeApi {
  dl::Version version;
  void* older_version;
  int (*allocate)(dl::Tensor* prototype, dl::Versioned** out, void* context,
                  void (*set_error)(void* context, const char* kind, const char* message));
  void* conversions[2];
  int (*describe)(PyObject* tensor, dl::Tensor* out);
};

/// What we need of PyTorch. These references are never dropped.
struct Torch {
  nb::handle tensor_type;
  nb::handle to_dlpack;
  nb::handle empty_like;
  nb::handle raw_stream;
  nb::handle is_grad_enabled;
  nb::handle included_keys;
  nb::handle raw_keys;
  nb::handle is_neg;
  nb::handle requires_grad;  ///< The attribute's name.
  nb::handle new_empty;
  nb::handle new_zeros;
  nb::handle float32;
  nb::handle int32;
  nb::handle int64;
  const ExchangeApi* exchange = nullptr;  ///< Older versions have none.
  std::uint64_t usual_keys = 0;
} torch;

/// `raw_stream` gives the current stream of a GPU as an integer, and `exchange` is a capsule or None.
void use_torch(nb::handle module, nb::handle to_dlpack, nb::handle raw_stream, nb::handle exchange) {
  const auto keep = [](nb::handle owner, const char* name) { return nb::getattr(owner, name).release(); };
  const nb::handle tensor_type = keep(module, "Tensor");
  torch = {.tensor_type = tensor_type,
           .to_dlpack = to_dlpack.inc_ref(),
           .empty_like = keep(module, "empty_like"),
           .raw_stream = raw_stream.inc_ref(),
           .is_grad_enabled = keep(module, "is_grad_enabled"),
           .is_neg = keep(tensor_type, "is_neg"),
           .requires_grad = PyUnicode_InternFromString("requires_grad"),
           .new_empty = keep(tensor_type, "new_empty"),
           .new_zeros = keep(tensor_type, "new_zeros"),
           .float32 = keep(module, "float32"),
           .int32 = keep(module, "int32"),
           .int64 = keep(module, "int64")};
  constexpr const char* kName = "dlpack_exchange_api";
  if (PyCapsule_IsValid(exchange.ptr(), kName) == 0) return;
  const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(exchange.ptr(), kName));
  if (api->version.major != dl::Version().major || api->describe == nullptr) return;
  const nb::object internals = module.attr("_C");
  const nb::object key_set = internals.attr("DispatchKeySet");
  torch.included_keys = keep(internals, "_dispatch_tls_local_include_set");
  torch.raw_keys = keep(key_set, "raw_repr");
  for (const char* key : {"BackendSelect", "ADInplaceOrView"})
    torch.usual_keys |= nb::cast<std::uint64_t>(torch.raw_keys(key_set(internals.attr("DispatchKey").attr(key))));
  torch.exchange = api;
}

/// A tensor's description, which is valid until the tensor changes.
class Described {
 public:
  explicit Described(nb::handle tensor) {
    if (torch.exchange != nullptr) {
      if (torch.exchange->describe(tensor.ptr(), &tensor_) != 0) throw nb::python_error();
      return;
    }
    if (!torch.to_dlpack.is_valid()) throw Error(ErrorKind::state, "import ndrt.torch first");
    capsule_ = torch.to_dlpack(tensor);
    if (PyCapsule_IsValid(capsule_.ptr(), "dltensor_versioned") != 0) {
      tensor_ =
          static_cast<const dl::Versioned*>(PyCapsule_GetPointer(capsule_.ptr(), "dltensor_versioned"))->tensor;
      return;
    }
    const void* legacy = PyCapsule_GetPointer(capsule_.ptr(), "dltensor");
    if (legacy == nullptr) throw nb::python_error();
    tensor_ = static_cast<const dl::Legacy*>(legacy)->tensor;
  }

  Context context() const { return dl::context_of(tensor_.device); }
  void* address() const { return static_cast<std::byte*>(tensor_.data) + tensor_.byte_offset; }
  NDArray borrow() const { return dl::borrow_tensor(tensor_, false, nullptr); }

 private:
  dl::Tensor tensor_{};
  nb::object capsule_;
};

NDArray borrow(nb::handle tensor) { return Described(tensor).borrow(); }

/// Makes PyTorch's current stream ours.
class OnTorchStream {
 public:
  explicit OnTorchStream(Context context) {
    if (!context.is_gpu()) return;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds streams as integers.
    auto* stream = reinterpret_cast<StreamHandle>(nb::cast<std::uintptr_t>(torch.raw_stream(context.device_id())));
    // A scope records an event, which costs half a launch, and the default stream needs none.
    if (stream != nullptr || current_stream(context) != nullptr) scope_.emplace(context, stream);
  }

 private:
  std::optional<StreamScope> scope_;
};

/// Memory of PyTorch's that lasts for one call.
class Scratch {
 public:
  Scratch(nb::handle data, const NDArray& borrowed_data, std::int64_t bytes) {
    dl::Tensor prototype{.device = dl::device_of(borrowed_data.context()),
                         .ndim = 1,
                         .dtype = {dl::kUnsigned, 8, 1},
                         .shape = &bytes};
    dl::Versioned* made = nullptr;
    const auto ignore_error = [](void*, const char*, const char*) {};
    if (torch.exchange != nullptr && torch.exchange->allocate(&prototype, &made, nullptr, ignore_error) == 0) {
      managed_.reset(made);
      address_ = static_cast<std::byte*>(made->tensor.data) + made->tensor.byte_offset;
    } else {
      // If memory is short, this raises PyTorch's own error.
      tensor_ = torch.new_empty(data, detail::ceil_div(bytes, itemsize(borrowed_data.dtype())));
      address_ = Described(tensor_).address();
    }
  }

  void* address() const { return address_; }

 private:
  struct Release {
    void operator()(dl::Versioned* managed) const { managed->deleter(managed); }
  };

  std::unique_ptr<dl::Versioned, Release> managed_;
  nb::object tensor_;
  void* address_;
};

void warn_of_earlier_bad_input() {
  const std::optional<Error> error = detail::take_embedder_error();
  const char* format = "an earlier call gave a sample a NaN loss and gradient: %s";
  if (error && PyErr_WarnFormat(PyExc_RuntimeWarning, 1, format, error->what()) != 0) throw nb::python_error();
}

/// Returns the loss, and with `keeps` what backward needs. `clears` sets the entries of that which the kernels
/// skip. The options' `max_label_length` matters only for concatenated labels.
std::pair<nb::object, nb::object> run_forward(nb::handle data, nb::handle labels, nb::handle data_lengths,
                                              nb::handle label_lengths, const ctc::Attributes& options, bool keeps,
                                              bool clears, bool strict) {
  const Described described(data);
  const Context context = described.context();
  const OnTorchStream on_stream(context);
  const NDArray inputs[] = {described.borrow(), borrow(labels), borrow(data_lengths), borrow(label_lengths)};
  warn_of_earlier_bad_input();
  const Shape& shape = inputs[ctc::kData].shape();
  const DType dtype = inputs[ctc::kData].dtype();
  const Shape& labels_shape = inputs[ctc::kLabels].shape();
  const std::int64_t max_label_length =
      labels_shape.size() == 2 ? labels_shape[1] : options.max_label_length.value_or(0);
  const ctc::SavedArray kept = ctc::saved_array(shape, dtype, max_label_length);
  const std::int64_t bytes =
      ctc::scratch_bytes(shape, dtype, max_label_length, context.is_gpu(), keeps, num_threads());

  const Scratch scratch(data, inputs[ctc::kData], bytes);
  const nb::object loss_shape =
      options.reduction == CtcReduction::none ? nb::object(nb::int_(shape[1])) : nb::object(nb::tuple());
  // Naming a dtype costs PyTorch time, so the data's serves where it can.
  const nb::object loss = dtype == DType::float32 || dtype == DType::float64
                              ? torch.new_empty(data, loss_shape)
                              : torch.new_empty(data, loss_shape, "dtype"_a = torch.float32);
  nb::object saved = nb::none();
  if (keeps) {
    saved = (clears ? torch.new_zeros : torch.new_empty)(
        data, to_python(kept.shape), "dtype"_a = kept.dtype == DType::int64 ? torch.int64 : torch.int32);
  }
  const NDArray outputs[] = {borrow(loss), keeps ? borrow(saved) : NDArray()};
  const detail::Arena arena(context, scratch.address(), bytes);
  without_gil([&] {
    ctc::forward_into(inputs, options, {outputs, keeps ? 2U : 1U});
    const NDArray& last = outputs[keeps ? 1 : 0];
    detail::set_error_route(last, detail::ErrorRoute::embedder);
    if (strict) last.wait_to_read();
  });
  return {loss, saved};
}

nb::tuple forward(nb::handle data, nb::handle labels, nb::handle data_lengths, nb::handle label_lengths, bool keeps,
                  bool clears, std::int64_t blank, bool log_probs, int reduction, bool zero_infinity,
                  bool zero_if_too_short, std::int64_t max_label_length, bool strict) {
  const auto [loss, saved] = run_forward(data, labels, data_lengths, label_lengths,
                                         {.blank = blank,
                                          .log_probs = log_probs,
                                          .max_label_length = max_label_length,
                                          .zero_infinity = zero_infinity,
                                          .reduction = static_cast<CtcReduction>(reduction),
                                          .zero_if_too_short = zero_if_too_short},
                                         keeps, clears, strict);
  return nb::make_tuple(loss, saved);
}

nb::object backward(nb::handle data, nb::handle loss_grad, nb::handle saved, bool log_probs, int reduction) {
  // In the layout of the data, so that the gradient of a transposed input needs no copy.
  nb::object grad = torch.empty_like(data);
  const Described described(data);
  const OnTorchStream on_stream(described.context());
  const NDArray inputs[] = {described.borrow(), borrow(loss_grad), borrow(saved)};
  const NDArray output = borrow(grad);
  without_gil([&] {
    ctc::backward_into(inputs, {.log_probs = log_probs, .reduction = static_cast<CtcReduction>(reduction)}, output);
  });
  return grad;
}

// A training loop's usual call is checked here, since Python would take longer over it than the GPU does over a
// short batch. These functions return None for any other call, right or wrong, and Python then looks into it.

bool is_true(nb::handle flag) { return flag.ptr() == Py_True; }

/// Every tracer, transform and dispatch mode includes a key of its own.
bool is_eager() {
  return torch.exchange != nullptr &&
         (nb::cast<std::uint64_t>(torch.raw_keys(torch.included_keys())) & ~torch.usual_keys) == 0;
}

/// The description of a tensor that is of no subclass and has memory.
std::optional<dl::Tensor> describe_plain(nb::handle given) {
  dl::Tensor tensor{};
  if (!given.type().is(torch.tensor_type)) return std::nullopt;
  if (torch.exchange->describe(given.ptr(), &tensor) == 0)
    return tensor.data != nullptr ? std::optional(tensor) : std::nullopt;
  PyErr_Clear();
  return std::nullopt;
}

/// Takes ndrt.torch.ctc_loss's arguments for a batch with padded labels that needs a gradient. Returns the loss,
/// what backward needs, `log_probs` and the reduction's number.
nb::object try_forward(const nb::args& arguments) {
  if (arguments.size() != 9) return nb::none();
  const nb::handle data = arguments[0];
  const nb::handle blank = arguments[4];
  const nb::handle reduction = arguments[5];
  const nb::handle flags[] = {arguments[6], arguments[7], arguments[8]};
  const auto& [zero_infinity, from_logits, strict] = flags;
  const auto is_flag = [](nb::handle flag) { return PyBool_Check(flag.ptr()); };
  std::int64_t blank_class = 0;
  if (!std::ranges::all_of(flags, is_flag) || !PyLong_CheckExact(blank.ptr()) ||
      !nb::try_cast(blank, blank_class) || !PyUnicode_CheckExact(reduction.ptr()) || !is_eager()) {
    return nb::none();
  }
  constexpr std::array kReductions = {"none", "sum", "mean"};
  const auto* const named = std::ranges::find_if(
      kReductions, [&](const char* name) { return PyUnicode_CompareWithASCIIString(reduction.ptr(), name) == 0; });
  const std::optional<dl::Tensor> described = describe_plain(data);
  const auto is_beside_data = [&](nb::handle given, int rank) {
    const std::optional<dl::Tensor> tensor = describe_plain(given);
    return tensor && tensor->ndim == rank &&
           (tensor->device == described->device || tensor->device.type == dl::kCpu);
  };
  if (named == kReductions.end() || !described || described->ndim != 3 || !is_beside_data(arguments[1], 2) ||
      !is_beside_data(arguments[2], 1) || !is_beside_data(arguments[3], 1) ||
      !is_true(nb::getattr(data, torch.requires_grad)) || !is_true(torch.is_grad_enabled()) ||
      is_true(torch.is_neg(data))) {
    return nb::none();
  }
  const ctc::Attributes options{.blank = blank_class,
                                .log_probs = !is_true(from_logits),
                                .zero_infinity = is_true(zero_infinity),
                                .reduction = static_cast<CtcReduction>(named - kReductions.begin())};
  const auto [loss, saved] =
      run_forward(data, arguments[1], arguments[2], arguments[3], options, true, false, is_true(strict));
  return nb::make_tuple(loss, saved, options.log_probs, static_cast<int>(options.reduction));
}

nb::object try_backward(nb::handle data, nb::handle loss_grad, nb::handle saved, bool log_probs, int reduction) {
  if (!is_eager() || !describe_plain(loss_grad) || is_true(torch.is_grad_enabled()) ||
      is_true(torch.is_neg(loss_grad)))
    return nb::none();
  return backward(data, loss_grad, saved, log_probs, reduction);
}

/// The shape of what forward saves for backward.
nb::tuple saved_shape(nb::handle data_shape, std::int64_t max_label_length) {
  return to_python(ctc::saved_array(to_shape(data_shape), DType::float32, max_label_length).shape);
}

}  // namespace

void bind_torch_ctc(nb::module_& module) {
  module.def("ctc_use_torch", use_torch, "module"_a, "to_dlpack"_a, "raw_stream"_a, "exchange"_a.none());
  module.def("ctc_try_forward", try_forward);
  module.def("ctc_try_backward", try_backward);
  module.def("ctc_forward", forward);
  module.def("ctc_backward", backward);
  module.def("ctc_saved_shape", saved_shape);
}

}  // namespace ndrt::python
