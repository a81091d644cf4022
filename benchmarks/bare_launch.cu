// The least that adding a few elements can cost on the GPU: a launch with no library round it.

namespace {

__global__ void add_kernel(const float* a, const float* b, float* out) {
  out[threadIdx.x] = a[threadIdx.x] + b[threadIdx.x];
}

}  // namespace

extern "C" int bench_bare_adds(const float* a, const float* b, float* out, int size, int calls) {
  for (int i = 0; i < calls; ++i) add_kernel<<<1, size>>>(a, b, out);
  return cudaGetLastError();
}
