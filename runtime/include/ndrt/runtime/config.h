#pragma once

#define NDRT_VERSION "0.2.0"

#define NDRT_API __attribute__((visibility("default")))

/// Marks a function that both the CPU and the GPU can run.
#ifdef __CUDACC__
#define NDRT_HOST_DEVICE __host__ __device__
#else
#define NDRT_HOST_DEVICE
#endif
