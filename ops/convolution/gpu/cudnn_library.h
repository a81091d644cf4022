#pragma once

// What we use of cuDNN 9's graph interface. It is declared here, so that the library builds without cuDNN's
// headers.

#include <ndrt/runtime/execution.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace ndrt::detail::cudnn {

using Handle = struct OpaqueHandle*;

inline constexpr int kSuccess = 0;
inline constexpr int kHostAllocationFailed = 4003;
inline constexpr int kDeviceAllocationFailed = 4004;

/// cudnnBackendDescriptorType_t
enum class Kind {
  convolution = 1,
  engine = 2,
  engine_config = 3,
  heuristics = 4,
  execution_plan = 5,
  forward_operation = 10,
  weight_operation = 11,
  data_operation = 12,
  operation_graph = 15,
  variant_pack = 16,
  tensor = 17,
};

/// cudnnBackendAttributeName_t
enum class Name {
  convolution_compute_type = 100,
  convolution_mode,
  convolution_dilations,
  convolution_strides,
  convolution_post_paddings,
  convolution_pre_paddings,
  convolution_spatial_axes,
  heuristics_mode = 200,
  heuristics_graph,
  heuristics_results,
  config_engine = 300,
  plan_handle = 400,
  plan_config,
  plan_workspace_bytes,
  forward_alpha = 700,
  forward_beta,
  forward_convolution,
  forward_w,
  forward_x,
  forward_y,
  data_alpha,
  data_beta,
  data_convolution,
  data_w,
  data_dx,
  data_dy,
  weight_alpha,
  weight_beta,
  weight_convolution,
  weight_dw,
  weight_x,
  weight_dy,
  graph_handle = 800,
  graph_operations,
  tensor_alignment = 900,
  tensor_data_type,
  tensor_extents,
  tensor_strides,
  tensor_id = 906,
  pack_ids = 1000,
  pack_addresses,
  pack_workspace = 1003,
  engine_numerical_notes = 1303,
  engine_behavior_notes = 1305,
};

/// cudnnBackendAttributeType_t
enum class Type {
  handle = 0,
  data_type = 1,
  int64 = 3,
  float32 = 4,
  float64 = 5,
  address = 6,
  convolution_mode = 7,
  heuristics_mode = 8,
  numerical_note = 11,
  descriptor = 15,
  behavior_note = 19,
};

enum class DataType { float32 = 0, float64 = 1, float16 = 2, bfloat16 = 9 };
enum class ConvolutionMode { cross_correlation = 1 };
enum class HeuristicsMode { instant = 0, thorough = 1, fallback = 2 };
enum class NumericalNote {
  tensor_core,
  down_convert_inputs,
  reduced_precision_reduction,
  fft,
  nondeterministic,
  winograd,
};
enum class BehaviorNote { runtime_compilation };

/// Each `int` result is a cudnnStatus_t.
struct Library {
  /// Null if cuDNN 9 is missing or turned off. It does not start CUDA.
  static const Library* get();

  int (*create)(Handle*);
  int (*set_stream)(Handle, StreamHandle);
  int (*create_descriptor)(Kind, void**);
  int (*destroy_descriptor)(void*);
  int (*set_attribute)(void*, Name, Type, std::int64_t, const void*);
  int (*get_attribute)(void*, Name, Type, std::int64_t, std::int64_t*, void*);
  int (*finalize)(void*);
  int (*execute)(Handle, void* plan, void* variant_pack);
  const char* (*describe)(int);
};

/// A shared handle to a descriptor. It keeps the first failure, and does nothing after it. It keeps alive the
/// descriptors that it is given.
class Descriptor {
 public:
  explicit Descriptor(Kind kind);

  void* get() const { return handle_.get(); }
  int status() const { return status_; }
  bool is_valid() const { return status_ == kSuccess; }

  Descriptor& set(Name name, Type type, const void* values, std::size_t count);
  template <class T>
  Descriptor& set(Name name, Type type, const T& value) {
    return set(name, type, static_cast<const void*>(&value), 1);
  }
  Descriptor& set(Name name, std::span<const std::int64_t> values) {
    return set(name, Type::int64, values.data(), values.size());
  }
  Descriptor& set(Name name, std::int64_t value) { return set(name, Type::int64, value); }
  Descriptor& set(Name name, const Descriptor& other);
  Descriptor& finalize();

  /// Fills the start of `values`, and returns how many there are, or -1 after a failure.
  std::int64_t read(Name name, Type type, void* values, std::size_t capacity) const;
  /// Descriptors that cuDNN fills in.
  std::vector<Descriptor> read(Name name, Kind kind, std::size_t capacity) const;

 private:
  std::vector<std::shared_ptr<void>> parts_;
  std::shared_ptr<void> handle_;
  int status_;
};

}  // namespace ndrt::detail::cudnn
