/* A C program that keeps its own memory and has ndrt compute on it. Built with -DWITH_CUDA, it goes on to use its
 * own stream and pool on the GPU, and captures the ops in a CUDA graph. */

#include <ndrt/c_api.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

static void check(ndrt_status status) {
  if (status == NDRT_OK) return;
  fprintf(stderr, "embed_c: %s\n", ndrt_last_error());
  exit(1);
}

static void print(const char* title, const ndrt_array* array) {
  char* text = NULL;
  check(ndrt_array_to_text(array, &text));
  printf("%s%s\n", title, text);
  ndrt_text_free(text);
}

/* Two rows of three, seen transposed as three of two. */
static const float kScores[6] = {0, 1, 2, 3, 3, 3};
static const int64_t kShape[2] = {3, 2};
static const int64_t kStrides[2] = {1, 3};

static void softmax_into(ndrt_array* scores, ndrt_array* out) {
  const ndrt_attr axis = {"axis", "0"};
  check(ndrt_invoke_into("softmax", &scores, 1, &axis, 1, &out, 1));
}

static void on_the_cpu(const char* path) {
  float probabilities[6];
  ndrt_array* scores = NULL;
  ndrt_array* out = NULL;
  check(ndrt_array_wrap((void*)kScores, kShape, kStrides, 2, NDRT_FLOAT32, NDRT_CPU, NDRT_WRAP_READ_ONLY, NULL,
                        NULL, &scores));
  check(ndrt_array_wrap(probabilities, kShape, NULL, 2, NDRT_FLOAT32, NDRT_CPU, 0, NULL, NULL, &out));
  softmax_into(scores, out);
  printf("softmax, in our own memory: %.4f %.4f ...\n", probabilities[0], probabilities[1]);

  ndrt_array* squares = NULL;
  ndrt_array* grad = NULL;
  check(ndrt_array_attach_grad(scores, NDRT_GRAD_WRITE, NULL));
  ndrt_set_recording(1);
  check(ndrt_invoke("square", &scores, 1, NULL, 0, &squares, 1));
  ndrt_set_recording(0);
  check(ndrt_backward(&squares, NULL, 1, 0));
  check(ndrt_array_grad(scores, &grad));

  const char* name = "grad";
  ndrt_file* file = NULL;
  ndrt_array* loaded = NULL;
  check(ndrt_save(path, &name, &grad, 1));
  check(ndrt_load(path, NDRT_CPU, &file));
  check(ndrt_file_find(file, name, &loaded));
  print("the gradient of the squares, saved and loaded:", loaded);

  if (ndrt_invoke_into("sofmax", &scores, 1, NULL, 0, &out, 1) != NDRT_OK)
    printf("a mistake: %s\n", ndrt_last_error());

  ndrt_file_free(file);
  ndrt_array* const arrays[] = {scores, out, squares, grad, loaded};
  for (size_t i = 0; i < sizeof(arrays) / sizeof(arrays[0]); ++i) ndrt_array_free(arrays[i]);
}

#ifdef WITH_CUDA
static void check_cuda(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "embed_c: %s\n", cudaGetErrorString(status));
  exit(1);
}

static void* pool_allocate(void* blocks, size_t bytes, void* stream) {
  void* memory = NULL;
  if (cudaMallocAsync(&memory, bytes, stream) != cudaSuccess) return NULL;
  ++*(int*)blocks;
  return memory;
}

static void pool_free(void* blocks, void* memory, size_t bytes, void* stream) {
  (void)bytes;
  cudaFreeAsync(memory, stream);
  --*(int*)blocks;
}

static void on_the_gpu(void) {
  static int blocks = 0;
  cudaStream_t stream = NULL;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(ndrt_set_stream(0, stream));
  check(ndrt_set_allocator(0, pool_allocate, pool_free, &blocks));

  void* memory = NULL;
  ndrt_array* scores = NULL;
  ndrt_array* out = NULL;
  check_cuda(cudaMalloc(&memory, sizeof(kScores)));
  check_cuda(cudaMemsetAsync(memory, 0, sizeof(kScores), stream));
  check(ndrt_array_wrap(memory, kShape, kStrides, 2, NDRT_FLOAT32, 0, 0, NULL, NULL, &scores));
  check(ndrt_array_create(NULL, kShape, 2, NDRT_FLOAT32, 0, &out));
  printf("blocks from our pool: %d\n", blocks);

  cudaGraph_t graph = NULL;
  cudaGraphExec_t executable = NULL;
  softmax_into(scores, out); /* Warms up. */
  check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  softmax_into(scores, out);
  check_cuda(cudaStreamEndCapture(stream, &graph));
  check_cuda(cudaGraphInstantiate(&executable, graph, 0));

  check_cuda(cudaMemcpyAsync(memory, kScores, sizeof(kScores), cudaMemcpyHostToDevice, stream));
  check_cuda(cudaGraphLaunch(executable, stream));
  print("softmax of new scores, by the graph:", out);

  check_cuda(cudaGraphExecDestroy(executable));
  check_cuda(cudaGraphDestroy(graph));
  ndrt_array_free(scores);
  ndrt_array_free(out);
  check(ndrt_set_allocator(0, NULL, NULL, NULL));
  check(ndrt_waitall());
  check(ndrt_set_stream(0, NULL));
  check_cuda(cudaFree(memory));
}
#endif

int main(int argc, char** argv) {
  printf("ndrt %s\n", ndrt_version());
  on_the_cpu(argc > 1 ? argv[1] : "embed_c.params");
#ifdef WITH_CUDA
  int32_t gpus = 0;
  check(ndrt_num_gpus(&gpus));
  if (gpus > 0) on_the_gpu();
#endif
  return 0;
}
