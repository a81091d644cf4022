/* warp-ctc's C interface, served by ndrt. A program that was written or built for libwarpctc.so works unchanged. */

#ifndef NDRT_WARPCTC_CTC_H
#define NDRT_WARPCTC_CTC_H

/* NOLINTBEGIN(modernize-*): this is C. */

#include <stddef.h>
#include <stdio.h>

#define NDRT_WARPCTC_API __attribute__((visibility("default")))

#ifdef __cplusplus
#include <cstddef>
extern "C" {
#endif

typedef struct CUstream_st* GPUstream;
typedef struct CUstream_st* CUstream; /* Its name in older releases. */

typedef enum {
  CTC_STATUS_SUCCESS = 0,
  CTC_STATUS_MEMOPS_FAILED = 1,
  CTC_STATUS_INVALID_VALUE = 2,
  CTC_STATUS_EXECUTION_FAILED = 3,
  CTC_STATUS_UNKNOWN_ERROR = 4
} ctcStatus_t;

typedef enum { CTC_CPU = 0, CTC_GPU = 1 } ctcComputeLocation;

/* Zero it before you set its members. */
typedef struct ctcOptions {
  ctcComputeLocation loc;
  __extension__ union {
    unsigned int num_threads; /* For the CPU: at most this many, or all if 0. */
    GPUstream stream;         /* For the GPU. */
  };
  int blank_label;
} ctcOptions;

NDRT_WARPCTC_API int get_warpctc_version(void);

/* For the status of this thread's last failure it names the cause, and is valid until the next failure. */
NDRT_WARPCTC_API const char* ctcGetStatusString(ctcStatus_t status);

/* The bytes of `workspace` that a batch with these lengths needs. */
NDRT_WARPCTC_API ctcStatus_t get_workspace_size(const int* label_lengths, const int* input_lengths,
                                                int alphabet_size, int minibatch, ctcOptions options,
                                                size_t* size_bytes);
NDRT_WARPCTC_API ctcStatus_t get_workspace_size_double(const int* label_lengths, const int* input_lengths,
                                                       int alphabet_size, int minibatch, ctcOptions options,
                                                       size_t* size_bytes);

/* `activations` are logits, dense (T, minibatch, alphabet_size), where T is the largest input length. `gradients`
 * have the same layout, or are null. Those and `workspace` live where options.loc says; the rest may be on either
 * device. A sample with too few frames for its label costs 0. The call waits for the stream. */
NDRT_WARPCTC_API ctcStatus_t compute_ctc_loss(const float* activations, float* gradients, const int* flat_labels,
                                              const int* label_lengths, const int* input_lengths, int alphabet_size,
                                              int minibatch, float* costs, void* workspace, ctcOptions options);
NDRT_WARPCTC_API ctcStatus_t compute_ctc_loss_double(const double* activations, double* gradients,
                                                     const int* flat_labels, const int* label_lengths,
                                                     const int* input_lengths, int alphabet_size, int minibatch,
                                                     double* costs, void* workspace, ctcOptions options);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif
