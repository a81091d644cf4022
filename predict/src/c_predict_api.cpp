// The C functions: they check pointers, and turn exceptions into -1 and a message.

#include <cxxabi.h>
#include <mxnet/c_predict_api.h>
#include <ndrt/runtime/placeholder.h>

#include <algorithm>
#include <cstdio>

#include "params/internal/text.h"
#include "predict/src/predictor.h"
#include "runtime/internal/fail.h"

namespace {

using namespace ndrt;
using detail::fail;
using predict::Predictor;

// It has no destructor, since a program may call in from its own destructors.
constinit thread_local char last_error[8192] = {};

int guarded(const char* function, const std::function<void()>& body) {
  const auto keep = [&](const char* cause) {
    std::snprintf(last_error, sizeof(last_error), "%s: %s", function, cause);
    return -1;
  };
  try {
    body();
    return 0;
  } catch (const abi::__forced_unwind&) {
    throw;  // The thread is being cancelled, and swallowing that aborts the process.
  } catch (const std::bad_alloc&) {
    return keep("the host is out of memory");
  } catch (const std::exception& error) {
    return keep(error.what());
  }
}

template <class T>
T* present(T* pointer, const char* name) {
  if (pointer == nullptr) fail(ErrorKind::value, "{} is null", name);
  return pointer;
}

Predictor& predictor_of(PredictorHandle handle) { return *static_cast<Predictor*>(present(handle, "handle")); }

Context context_of(int type, int id) {
  if (type == 2) return gpu(id);
  // 3 and 5 are the CPU too, with pinned and with shared memory.
  if (type != 1 && type != 3 && type != 5) fail(ErrorKind::value, "dev_type is 1 or 2, not {}", type);
  return cpu();
}

NamedArrays arrays_in(const void* bytes, int size, const char* name) {
  if (size < 0) fail(ErrorKind::value, "the size of {} is {}", name, size);
  // The file is not used after this call, so it needs no copy.
  const std::shared_ptr<const void> caller(present(bytes, name), [](const void*) {});
  const std::span file(static_cast<const std::byte*>(bytes), static_cast<std::size_t>(size));
  return ArrayFile(file, file_limits(), caller).load_all();
}

struct InputList {
  std::uint32_t count;
  const char** keys;
  const std::uint32_t* starts;
  const std::uint32_t* extents;

  /// They are float32 unless `dtypes` says otherwise.
  NamedArrays placeholders(const std::map<std::string, DType>& dtypes = {}) const {
    NamedArrays inputs;
    for (std::uint32_t i = 0; i < count; ++i) {
      const std::string name = present(present(keys, "input_keys")[i], "one of input_keys");
      const std::uint32_t first = present(starts, "input_shape_indptr")[i];
      const std::uint32_t end = starts[i + 1];
      if (end < first || end - first > kMaxRank) {
        fail(ErrorKind::value, "input_shape_indptr goes from {} to {} for {}, but a shape has 0 to {} extents",
             first, end, detail::quote(name), kMaxRank);
      }
      Shape shape;
      for (std::uint32_t k = first; k < end; ++k) shape.push_back(present(extents, "input_shape_data")[k]);
      inputs.push_back({name, placeholder(shape, cpu(), dtypes.contains(name) ? dtypes.at(name) : DType::float32)});
    }
    return inputs;
  }
};

Symbol symbol_of(const char* json) { return Symbol::parse(present(json, "symbol_json_str")); }

/// If two nodes share a name, it is the first.
Symbol with_outputs(const Symbol& symbol, std::uint32_t count, const char** keys) {
  if (count == 0) return symbol;
  const Symbol internals = symbol.internals();
  const std::vector<std::string> names = internals.list_outputs();
  std::vector<Symbol::Entry> heads;
  for (const char* key : std::span(present(keys, "output_keys"), count)) {
    const std::string name = present(key, "one of output_keys") + std::string("_output");
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      fail(ErrorKind::not_found, "there is no output {} for the key {}", detail::quote(name), detail::quote(key));
    heads.push_back(internals.heads()[found - names.begin()]);
  }
  return internals.select_heads(heads);
}

/// Fills `out` with `count` predictors, or leaves it alone.
void create(const Symbol& symbol, const void* bytes, int size, Context context, const NamedArrays& inputs,
            PredictorHandle* out, int count = 1) {
  present(out, "out");
  const Predictor first(symbol, size == 0 ? NamedArrays() : arrays_in(bytes, size, "param_bytes"), inputs, context);
  std::vector<std::unique_ptr<Predictor>> predictors;
  for (int i = 0; i < count; ++i) predictors.push_back(std::make_unique<Predictor>(first));
  for (auto& predictor : predictors) *out++ = predictor.release();
}

struct ListEntry {
  std::string key;
  predict::Extents extents;
  std::vector<float> values;
};
using List = std::vector<ListEntry>;

}  // namespace

const char* MXGetLastError() { return last_error; }

int MXPredCreate(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type, int dev_id,
                 uint32_t num_input_nodes, const char** input_keys, const uint32_t* input_shape_indptr,
                 const uint32_t* input_shape_data, PredictorHandle* out) {
  return MXPredCreateMultiThread(symbol_json_str, param_bytes, param_size, dev_type, dev_id, num_input_nodes,
                                 input_keys, input_shape_indptr, input_shape_data, 1, out);
}

int MXPredCreateMultiThread(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type,
                            int dev_id, uint32_t num_input_nodes, const char** input_keys,
                            const uint32_t* input_shape_indptr, const uint32_t* input_shape_data, int num_threads,
                            PredictorHandle* out) {
  return guarded("MXPredCreate", [&] {
    if (num_threads < 1) fail(ErrorKind::value, "num_threads is {}", num_threads);
    const InputList inputs{num_input_nodes, input_keys, input_shape_indptr, input_shape_data};
    create(symbol_of(symbol_json_str), param_bytes, param_size, context_of(dev_type, dev_id), inputs.placeholders(),
           out, num_threads);
  });
}

int MXPredCreateEx(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type, int dev_id,
                   uint32_t num_input_nodes, const char** input_keys, const uint32_t* input_shape_indptr,
                   const uint32_t* input_shape_data, uint32_t num_provided_arg_dtypes,
                   const char** provided_arg_dtype_names, const int* provided_arg_dtypes, PredictorHandle* out) {
  return guarded(__func__, [&] {
    std::map<std::string, DType> dtypes;
    for (std::uint32_t i = 0; i < num_provided_arg_dtypes; ++i) {
      const char* name = present(provided_arg_dtype_names, "provided_arg_dtype_names")[i];
      // DType has MXNet's numbers.
      const int code = present(provided_arg_dtypes, "provided_arg_dtypes")[i];
      if (code < 0 || code > static_cast<int>(DType::bfloat16)) fail(ErrorKind::type, "there is no dtype {}", code);
      dtypes.emplace(present(name, "one of provided_arg_dtype_names"), static_cast<DType>(code));
    }
    const InputList inputs{num_input_nodes, input_keys, input_shape_indptr, input_shape_data};
    create(symbol_of(symbol_json_str), param_bytes, param_size, context_of(dev_type, dev_id),
           inputs.placeholders(dtypes), out);
  });
}

int MXPredCreatePartialOut(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type,
                           int dev_id, uint32_t num_input_nodes, const char** input_keys,
                           const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                           uint32_t num_output_nodes, const char** output_keys, PredictorHandle* out) {
  return guarded(__func__, [&] {
    const InputList inputs{num_input_nodes, input_keys, input_shape_indptr, input_shape_data};
    create(with_outputs(symbol_of(symbol_json_str), num_output_nodes, output_keys), param_bytes, param_size,
           context_of(dev_type, dev_id), inputs.placeholders(), out);
  });
}

int MXPredReshape(uint32_t num_input_nodes, const char** input_keys, const uint32_t* input_shape_indptr,
                  const uint32_t* input_shape_data, PredictorHandle handle, PredictorHandle* out) {
  return guarded(__func__, [&] {
    present(out, "out");
    const InputList inputs{num_input_nodes, input_keys, input_shape_indptr, input_shape_data};
    *out = new Predictor(predictor_of(handle).reshaped(inputs.placeholders()));
  });
}

int MXPredGetOutputShape(PredictorHandle handle, uint32_t index, uint32_t** shape_data, uint32_t* shape_ndim) {
  return guarded(__func__, [&] {
    predict::Extents& extents = predictor_of(handle).output_extents(index);
    *present(shape_data, "shape_data") = extents.data();
    *present(shape_ndim, "shape_ndim") = static_cast<std::uint32_t>(extents.size());
  });
}

int MXPredGetOutputType(PredictorHandle handle, uint32_t out_index, int* out_dtype) {
  return guarded(__func__, [&] {
    *present(out_dtype, "out_dtype") = static_cast<int>(predictor_of(handle).output_dtype(out_index));
  });
}

int MXPredSetInput(PredictorHandle handle, const char* key, const float* data, uint32_t size) {
  return guarded(__func__, [&] { predictor_of(handle).set_input(present(key, "key"), data, size); });
}

int MXPredForward(PredictorHandle handle) {
  return guarded(__func__, [&] { predictor_of(handle).forward(); });
}

int MXPredPartialForward(PredictorHandle handle, int step, int* step_left) {
  return guarded(__func__, [&] {
    Predictor& predictor = predictor_of(handle);
    *present(step_left, "step_left") = 0;
    if (step == 0) predictor.forward();
  });
}

int MXPredGetOutput(PredictorHandle handle, uint32_t index, float* data, uint32_t size) {
  return guarded(__func__, [&] { predictor_of(handle).read_output(index, data, size); });
}

int MXPredSetMonitorCallback(PredictorHandle handle, PredMonitorCallback callback, void*, bool) {
  return guarded(__func__, [&] {
    predictor_of(handle);
    if (callback != nullptr)
      fail(ErrorKind::state, "ndrt lacks monitors; ask MXPredCreatePartialOut for the inner outputs");
  });
}

int MXPredFree(PredictorHandle handle) {
  delete static_cast<Predictor*>(handle);
  return 0;
}

int MXNDListCreate(const char* nd_file_bytes, int nd_file_size, NDListHandle* out, uint32_t* out_length) {
  return guarded(__func__, [&] {
    present(out, "out");
    auto list = std::make_unique<List>();
    for (const auto& [name, array] : arrays_in(nd_file_bytes, nd_file_size, "nd_file_bytes")) {
      ListEntry& entry = list->emplace_back(ListEntry{name});
      entry.extents = predict::extents_of(array.defined() ? array.shape() : Shape{0});
      if (array.defined()) entry.values = array.to_vector<float>();
    }
    *present(out_length, "out_length") = static_cast<std::uint32_t>(list->size());
    *out = list.release();
  });
}

int MXNDListGet(NDListHandle handle, uint32_t index, const char** out_key, const float** out_data,
                const uint32_t** out_shape, uint32_t* out_ndim) {
  return guarded(__func__, [&] {
    const List& list = *static_cast<const List*>(present(handle, "handle"));
    if (index >= list.size()) fail(ErrorKind::index, "there is no array {}: the list has {}", index, list.size());
    *present(out_key, "out_key") = list[index].key.c_str();
    *present(out_data, "out_data") = list[index].values.data();
    *present(out_shape, "out_shape") = list[index].extents.data();
    *present(out_ndim, "out_ndim") = static_cast<std::uint32_t>(list[index].extents.size());
  });
}

int MXNDListFree(NDListHandle handle) {
  delete static_cast<List*>(handle);
  return 0;
}
