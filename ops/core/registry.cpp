#include <dlfcn.h>
#include <ndrt/ops/custom.h>
#include <ndrt/ops/registry.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "ops/core/families.h"
#include "ops/internal/fields.h"
#include "runtime/internal/fail.h"
#include "runtime/internal/lifecycle.h"

namespace ndrt {
namespace detail {

// The registry calls each of these, so that no linker can drop a family.
OpList arithmetic_ops();
OpList batch_norm_ops();
OpList closeness_ops();
OpList convolution_ops();
OpList copy_ops();
OpList creation_ops();
OpList ctc_align_ops();
OpList ctc_decode_ops();
OpList ctc_ops();
OpList cumsum_ops();
OpList curve_ops();
OpList detection_ops();
OpList deviation_ops();
OpList diagonal_ops();
OpList dropout_ops();
OpList einsum_ops();
OpList indexing_ops();
OpList joining_ops();
OpList layer_ops();
OpList line_gather_ops();
OpList logic_ops();
OpList lookup_ops();
OpList matmul_ops();
OpList named_activation_ops();
OpList nan_total_ops();
OpList normalization_ops();
OpList piecewise_ops();
OpList pooling_ops();
OpList random_ops();
OpList ranges_ops();
OpList reduce_ops();
OpList reshape_ops();
OpList resize_ops();
OpList rnn_ops();
OpList scatter_ops();
OpList sequence_ops();
OpList shared_curve_ops();
OpList slice_ops();
OpList softmax_ops();
OpList sort_ops();
OpList spread_ops();
OpList subscript_ops();
OpList transpose_ops();
OpList triangle_ops();
OpList update_ops();

}  // namespace detail

namespace {

using detail::fail;

/// What NumPy or PyTorch call an op, and what we do. They are no aliases, since the arguments differ.
using OtherName = std::pair<std::string_view, std::string_view>;
constexpr OtherName kOtherNames[] = {
    {"acos", "arccos"},
    {"asin", "arcsin"},
    {"atan", "arctan"},
    {"bmm", "matmul"},
    {"cat", "concat"},
    {"chunk", "split"},
    {"clamp", "clip"},
    {"conv2d", "convolution"},
    {"div", "divide"},
    {"index_select", "take"},
    {"linear", "fully_connected"},
    {"masked_fill", "where"},
    {"mm", "matmul"},
    {"mul", "multiply"},
    {"neg", "negative"},
    {"permute", "transpose"},
    {"pow", "power"},
    {"sub", "subtract"},
    {"unsqueeze", "expand_dims"},
    {"view", "reshape"},
};

constinit detail::OwnedLock ops_lock;

using Registry = std::map<std::string_view, const OpDef*>;

void add(Registry& ops, const OpDef& op) {
  std::vector<std::string_view> names(op.aliases.begin(), op.aliases.end());
  names.emplace_back(op.name);
  const detail::ReentrantGuard held(ops_lock);
  for (const std::string_view name : names) {
    if (ops.contains(name)) fail(ErrorKind::value, "register_op: an op named '{}' exists already", name);
  }
  for (const std::string_view name : names) ops.emplace(name, &op);
}

Registry& registry() {
  using namespace detail;
  return *made_once([] {
    auto created = std::make_unique<Registry>();
    for (const auto family :
         {arithmetic_ops,   batch_norm_ops,    closeness_ops, convolution_ops, copy_ops,     creation_ops,
          ctc_align_ops,    ctc_decode_ops,    ctc_ops,       cumsum_ops,      curve_ops,    detection_ops,
          deviation_ops,    diagonal_ops,      dropout_ops,   einsum_ops,      indexing_ops, joining_ops,
          layer_ops,        line_gather_ops,   logic_ops,     lookup_ops,      matmul_ops,   named_activation_ops,
          nan_total_ops,    normalization_ops, piecewise_ops, pooling_ops,     random_ops,   ranges_ops,
          reduce_ops,       reshape_ops,       resize_ops,    rnn_ops,         scatter_ops,  sequence_ops,
          shared_curve_ops, slice_ops,         softmax_ops,   sort_ops,        spread_ops,   subscript_ops,
          transpose_ops,    triangle_ops,      update_ops}) {
      for (const OpDef* op : family()) add(*created, *op);
    }
    hold_over_fork<ops_lock>(ForkStep::registry);
    return created.release();
  });
}

/// Keeps the library that holds `address` loaded, so that a dlclose cannot take an op's code away.
void pin_library(const void* address) {
  Dl_info library{};
  if (dladdr(address, &library) != 0) dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

void set_attr(const char* owner, const OptionsDef& table, void* options, const NamedAttr& attr) {
  std::vector<std::string_view> names;
  for (const Field& field : table.fields) {
    names.emplace_back(field.name);
    if (attr.name == field.name) return detail::set_field(owner, field, options, attr.value);
  }
  const std::string suggestion = detail::suggest(attr.name, names);
  fail(ErrorKind::not_found, "{}: unknown attribute '{}'{}", owner, attr.name,
       !suggestion.empty() ? suggestion
       : names.empty()     ? "; it takes none"
                           : fmt::format("; it takes {}", fmt::join(names, ", ")));
}

}  // namespace

std::shared_ptr<void> detail::make_options(const char* owner, const OptionsDef& table, const Attrs& attrs) {
  std::shared_ptr<void> options = table.create == nullptr ? nullptr : table.create(nullptr);
  for (const NamedAttr& attr : attrs) set_attr(owner, table, options.get(), attr);
  for (const Field& field : table.fields) {
    if (field.required && std::ranges::count(attrs, field.name, &NamedAttr::name) == 0) {
      fail(ErrorKind::value, "{}: attribute '{}' is missing", owner, field.name);
    }
  }
  return options;
}

void detail::set_field(const char* owner, const Field& field, void* options, const Attr& value) try {
  const auto* text = std::get_if<std::string>(&value.value());
  const bool is_word = field.type == AttrType::text || field.type == AttrType::choice;
  const bool is_spelled = text != nullptr && (!is_word || (field.optional && *text == "None"));
  field.set(field, options, is_spelled ? parse_attr(*text, field.type).value_or(value) : value);
} catch (const Error& error) {
  fail(error.kind(), "{}: attribute '{}': {}", owner, field.name, error.what());
}

const OpDef& register_op(const OpDef& op) {
  if (op.name == nullptr || *op.name == '\0') fail(ErrorKind::value, "register_op: the op needs a name");
  const bool has_kernel = op.infer != nullptr && (op.cpu != nullptr || op.gpu != nullptr);
  if (has_kernel == (op.forward != nullptr)) {
    fail(ErrorKind::value, "register_op: '{}' needs either `infer` and a kernel, or `forward`", op.name);
  }
  auto copy = std::make_unique<OpDef>(op);
  const detail::SignalsHeld whole;
  add(registry(), *copy);
  pin_library(has_kernel ? reinterpret_cast<const void*>(op.infer) : reinterpret_cast<const void*>(op.forward));
  pin_library(op.name);
  return *copy.release();
}

void load_plugin(const std::string& path) {
  // Recursive, since a plug-in may load another.
  static auto* const mutex = new std::recursive_mutex;
  static auto* const loaded = new std::set<void*>;
  const std::lock_guard lock(*mutex);
  // dlopen would look for a bare file name everywhere but in the current folder.
  void* library = dlopen((std::filesystem::path(".") / path).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (library == nullptr) fail(ErrorKind::io, "cannot load the plug-in '{}': {}", path, dlerror());
  auto* version = reinterpret_cast<const char* (*)()>(dlsym(library, "ndrt_plugin_version"));
  auto* register_ops = reinterpret_cast<void (*)()>(dlsym(library, "ndrt_plugin_register"));
  if (version == nullptr || register_ops == nullptr)
    fail(ErrorKind::format, "'{}' is not a plug-in: it has no NDRT_PLUGIN", path);
  if (std::string_view(version()) != NDRT_VERSION) {
    fail(ErrorKind::format, "the plug-in '{}' was built for ndrt {}, but this is {}; rebuild it", path, version(),
         NDRT_VERSION);
  }
  if (loaded->contains(library)) return;
  register_ops();
  loaded->insert(library);
}

const OpDef& find_op(std::string_view name) {
  const Registry& ops = registry();
  const detail::ReentrantGuard held(ops_lock);
  const auto found = ops.find(name);
  if (found != ops.end()) return *found->second;
  std::vector<std::string_view> names;
  for (const auto& [known, op] : ops) names.push_back(known);
  for (const auto& [theirs, ours] : kOtherNames) {
    if (theirs == name) fail(ErrorKind::not_found, "unknown op '{}'; did you mean '{}'?", name, ours);
  }
  fail(ErrorKind::not_found, "unknown op '{}'{}", name, detail::suggest(name, names));
}

std::vector<const OpDef*> list_ops() {
  const Registry& known = registry();
  const detail::ReentrantGuard held(ops_lock);
  std::vector<const OpDef*> ops;
  for (const auto& [name, op] : known) {
    if (name == op->name) ops.push_back(op);
  }
  return ops;
}

Attrs default_attrs(const OpDef& op) {
  Attrs attrs;
  for (const Field& field : op.options.fields) {
    if (!field.required) attrs.push_back({field.name, field.get(field, op.options.create(nullptr).get())});
  }
  return attrs;
}

NDArray invoke(std::string_view name, Arrays inputs, const Attrs& attrs, const NDArray& out) {
  const OpDef& op = find_op(name);
  return call_op(op, inputs, {detail::make_options(op.name, op.options, attrs).get(), op.options.type}, out);
}

std::vector<NDArray> invoke_all(std::string_view name, Arrays inputs, const Attrs& attrs, Arrays out) {
  const OpDef& op = find_op(name);
  return call_op_all(op, inputs, {detail::make_options(op.name, op.options, attrs).get(), op.options.type}, out);
}

}  // namespace ndrt
