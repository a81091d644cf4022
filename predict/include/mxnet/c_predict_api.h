/* MXNet's C predict interface, served by ndrt. A program that was written or built for it works unchanged.
 * Every int result is 0, or -1 after a failure. One thread at a time may use a handle. */

#ifndef MXNET_C_PREDICT_API_H_
#define MXNET_C_PREDICT_API_H_

/* NOLINTBEGIN(modernize-*): this is C. */

#include <stdbool.h>
#include <stdint.h>

#define MXNET_DLL __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef uint32_t mx_uint;
typedef float mx_float;
typedef void* PredictorHandle;
typedef void* NDListHandle;
typedef void* NDArrayHandle;
typedef void (*PredMonitorCallback)(const char*, NDArrayHandle, void*);

/* The cause of this thread's last failure, valid until its next. */
MXNET_DLL const char* MXGetLastError(void);

/* From the contents of a model's two files, which the predictor does not keep. `dev_type` is 1 for the CPU and 2
 * for a GPU. The extents of input i are those of `input_shape_data` from input_shape_indptr[i] up to [i + 1]. */
MXNET_DLL int MXPredCreate(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type,
                           int dev_id, uint32_t num_input_nodes, const char** input_keys,
                           const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                           PredictorHandle* out);

/* With inputs that are not float32 (0): float64 (1), float16 (2), uint8 (3), int32 (4), int8 (5), int64 (6). */
MXNET_DLL int MXPredCreateEx(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type,
                             int dev_id, uint32_t num_input_nodes, const char** input_keys,
                             const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                             uint32_t num_provided_arg_dtypes, const char** provided_arg_dtype_names,
                             const int* provided_arg_dtypes, PredictorHandle* out);

/* With the outputs of the nodes of these names, such as "fc1", in place of the heads. */
MXNET_DLL int MXPredCreatePartialOut(const char* symbol_json_str, const void* param_bytes, int param_size,
                                     int dev_type, int dev_id, uint32_t num_input_nodes, const char** input_keys,
                                     const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                                     uint32_t num_output_nodes, const char** output_keys, PredictorHandle* out);

/* Fills `out` with `num_threads` predictors, which share their weights. */
MXNET_DLL int MXPredCreateMultiThread(const char* symbol_json_str, const void* param_bytes, int param_size,
                                      int dev_type, int dev_id, uint32_t num_input_nodes, const char** input_keys,
                                      const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                                      int num_threads, PredictorHandle* out);

/* A new predictor that shares the weights, for other shapes. Free both, in either order. */
MXNET_DLL int MXPredReshape(uint32_t num_input_nodes, const char** input_keys, const uint32_t* input_shape_indptr,
                            const uint32_t* input_shape_data, PredictorHandle handle, PredictorHandle* out);

/* The extents belong to the predictor. */
MXNET_DLL int MXPredGetOutputShape(PredictorHandle handle, uint32_t index, uint32_t** shape_data,
                                   uint32_t* shape_ndim);
MXNET_DLL int MXPredGetOutputType(PredictorHandle handle, uint32_t out_index, int* out_dtype);

/* Copies `size` elements of the input's dtype, whatever the pointer's type says. They stay until the next call. */
MXNET_DLL int MXPredSetInput(PredictorHandle handle, const char* key, const float* data, uint32_t size);

MXNET_DLL int MXPredForward(PredictorHandle handle);
/* Step 0 does all the work, and leaves no steps. */
MXNET_DLL int MXPredPartialForward(PredictorHandle handle, int step, int* step_left);

/* Waits for the output, and copies its `size` elements, in its dtype. */
MXNET_DLL int MXPredGetOutput(PredictorHandle handle, uint32_t index, float* data, uint32_t size);

/* It fails for any callback but null: a fused model has no arrays between its layers. */
MXNET_DLL int MXPredSetMonitorCallback(PredictorHandle handle, PredMonitorCallback callback, void* callback_handle,
                                       bool monitor_all);

MXNET_DLL int MXPredFree(PredictorHandle handle);

/* The arrays of a file, such as a mean image, as float32. What MXNDListGet gives belongs to the list. */
MXNET_DLL int MXNDListCreate(const char* nd_file_bytes, int nd_file_size, NDListHandle* out, uint32_t* out_length);
MXNET_DLL int MXNDListGet(NDListHandle handle, uint32_t index, const char** out_key, const float** out_data,
                          const uint32_t** out_shape, uint32_t* out_ndim);
MXNET_DLL int MXNDListFree(NDListHandle handle);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif
