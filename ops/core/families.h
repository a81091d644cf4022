#pragma once

// What the built-in ops write their records with.

#include <ndrt/ops/op.h>

#include <utility>

/// A GPU kernel's name, or null in a build without CUDA, where it is not defined.
#if NDRT_WITH_CUDA
#define NDRT_IF_CUDA(...) __VA_ARGS__
#else
#define NDRT_IF_CUDA(...) nullptr
#endif

namespace ndrt::detail {

/// The options of an op that has one attribute. They are the T itself, whose default is `T{}`.
template <class T>
constexpr OptionsDef one_option(const char* name, const char* doc) {
  return describe_options<T>(Field{
      .name = name,
      .doc = doc,
      .set = [](const Field&, void* option, const Attr& attr) { assign(*static_cast<T*>(option), attr); },
      .get = [](const Field&, const void* option) -> Attr { return *static_cast<const T*>(option); },
      .type = attr_type<T>(),
      .optional = kIsOptional<T>,
  });
}

template <class T>
constexpr OptionsDef one_required_option(const char* name, const char* doc) {
  return describe_options<T>(required(one_option<T>(name, doc).fields[0]));
}

template <class T>
const T& argument_of(const Forward& call, std::size_t position, const NDArray* missing) {
  if constexpr (std::is_same_v<T, NDArray>) {
    return call.has_input(position) ? call.input(position) : *missing;
  } else {
    return call.options<T>();
  }
}

template <class Result, class... Parameters>
std::vector<NDArray> apply_to(const Forward& call, Result (*function)(Parameters...)) {
  const NDArray missing;
  return [&]<std::size_t... Position>(std::index_sequence<Position...>) -> std::vector<NDArray> {
    return {function(argument_of<std::decay_t<Parameters>>(call, Position, &missing)...)};
  }(std::index_sequence_for<Parameters...>{});
}

/// Completes the record of a view, or of an op that is made of others. `Function` takes the inputs, which are
/// undefined if left out, and then any options. Unless the record lists its inputs, it has one, named data.
template <auto Function>
constexpr OpDef composite(OpDef op) {
  if (op.inputs.empty()) op.inputs = {{.name = "data"}};
  op.forward = [](const Forward& call) { return apply_to(call, Function); };
  return op;
}

using OpList = std::vector<const OpDef*>;

}  // namespace ndrt::detail
