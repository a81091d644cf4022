/* ndrt for C99, and for any language that can call C. It is binary-stable: later versions only add to it.
 *
 * A function that can fail returns a status, and leaves the reason in ndrt_last_error. A handle that it was to give
 * is then null. Any thread may call any function, but writes to one array need your own synchronisation. */

#ifndef NDRT_C_API_H
#define NDRT_C_API_H

/* NOLINTBEGIN(modernize-*): this is C. */

#include <stddef.h>
#include <stdint.h>

#define NDRT_C_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Versions and errors ---- */

/* It grows by one with each release that adds to this header. */
#define NDRT_C_API_VERSION 2

/* That of the library that is loaded. It must be no lower than NDRT_C_API_VERSION. */
NDRT_C_API int32_t ndrt_c_api_version(void);
/* The release, such as "0.2.0". */
NDRT_C_API const char* ndrt_version(void);

typedef int32_t ndrt_status;
enum {
  NDRT_OK = 0,
  NDRT_ERROR_VALUE = 1,         /* A null pointer, or a bad shape, axis, option or element. */
  NDRT_ERROR_TYPE = 2,          /* A dtype or attribute that does not fit. */
  NDRT_ERROR_INDEX = 3,         /* An index out of range. */
  NDRT_ERROR_NOT_FOUND = 4,     /* An unknown op, attribute or name. */
  NDRT_ERROR_STATE = 5,         /* A call that is not valid at this point. */
  NDRT_ERROR_DEFERRED = 6,      /* A parameter whose shape is not known yet. */
  NDRT_ERROR_IO = 7,            /* The operating system refused a read or a write. */
  NDRT_ERROR_FORMAT = 8,        /* A damaged or foreign file. */
  NDRT_ERROR_OUT_OF_MEMORY = 9, /* No memory, even with the caches emptied. */
  NDRT_ERROR_DEVICE = 10,       /* No usable GPU, or a failed CUDA call. */
  NDRT_ERROR_DEVICE_FAULT = 11, /* A kernel crashed, and the GPU is lost to this process. */
  NDRT_ERROR_OTHER = 100        /* A plug-in or a callback threw an exception of its own. */
};

/* The message of this thread's last failure, valid until its next one. Never null. */
NDRT_C_API const char* ndrt_last_error(void);

/* Sends warnings to `handler` in place of stderr, or to stderr again if it is null. It is called on the thread that
 * warns, and must not call ndrt. The message is valid during the call. */
typedef void (*ndrt_warning_handler)(void* user_data, const char* message);
NDRT_C_API ndrt_status ndrt_set_warning_handler(ndrt_warning_handler handler, void* user_data);

/* ---- Devices, streams and memory ---- */

/* NDRT_CPU, or a GPU's number from 0. */
typedef int32_t ndrt_device;
enum { NDRT_CPU = -1 };

/* It does not start CUDA, so a later fork can still use it. */
NDRT_C_API ndrt_status ndrt_num_gpus(int32_t* count);
NDRT_C_API ndrt_status ndrt_set_num_threads(int32_t count);

/* Sends this thread's work on a GPU to a cudaStream_t of yours, or to CUDA's legacy stream again if it is null.
 * ndrt touches the stream only during your calls. It may be capturing a CUDA graph. */
NDRT_C_API ndrt_status ndrt_set_stream(ndrt_device device, void* stream);

/* Waits for all of ndrt's queued work, and fails with the first bad value that no read has returned. */
NDRT_C_API ndrt_status ndrt_waitall(void);
/* The same without the wait, for the kernels that have finished on this thread's streams. */
NDRT_C_API ndrt_status ndrt_check_errors(void);

/* Gives memory aligned to 16 bytes or more, or null if there is none. */
typedef void* (*ndrt_allocate_function)(void* user_data, size_t bytes, void* stream);
/* As with cudaFreeAsync, work on `stream`, which is the one that allocated the memory, may still be queued. */
typedef void (*ndrt_free_function)(void* user_data, void* memory, size_t bytes, void* stream);

/* Takes the memory of new arrays and workspaces from your pool, in all threads. Two nulls restore ndrt's own.
 * Memory always goes back to where it came from, so `user_data` must last as long as those arrays. */
NDRT_C_API ndrt_status ndrt_set_allocator(ndrt_device device, ndrt_allocate_function allocate,
                                          ndrt_free_function deallocate, void* user_data);
/* Gives the free blocks of ndrt's own pool back to the system. */
NDRT_C_API ndrt_status ndrt_empty_cache(ndrt_device device);

/* ---- Arrays ---- */

/* A handle to a strided view of some memory. Free each handle that you are given, once. */
typedef struct ndrt_array ndrt_array;

typedef int32_t ndrt_dtype;
enum {
  NDRT_FLOAT32 = 0,
  NDRT_FLOAT64 = 1,
  NDRT_FLOAT16 = 2,
  NDRT_UINT8 = 3,
  NDRT_INT32 = 4,
  NDRT_INT8 = 5,
  NDRT_INT64 = 6,
  NDRT_BOOL = 7,
  NDRT_INT16 = 8,
  NDRT_UINT16 = 9,
  NDRT_UINT32 = 10,
  NDRT_UINT64 = 11,
  NDRT_BFLOAT16 = 12
};

/* A dense array. It copies row-major `values` from the host or, if that is null, leaves its elements unset. */
NDRT_C_API ndrt_status ndrt_array_create(const void* values, const int64_t* shape, int32_t ndim, ndrt_dtype dtype,
                                         ndrt_device device, ndrt_array** array);

/* An array without storage. ndrt_invoke on placeholders computes nothing, and gives placeholders with the outputs'
 * shapes and dtypes. An extent of -1 is unknown: the op that takes the array as a parameter completes it. */
NDRT_C_API ndrt_status ndrt_array_placeholder(const int64_t* shape, int32_t ndim, ndrt_dtype dtype,
                                              ndrt_device device, ndrt_array** array);

/* Plain numbers, for ops such as "add". They go with arrays on any device, and do not widen their dtype. */
NDRT_C_API ndrt_status ndrt_array_from_double(double number, ndrt_array** array);
NDRT_C_API ndrt_status ndrt_array_from_int64(int64_t number, ndrt_array** array);

enum { NDRT_WRAP_READ_ONLY = 1 };
typedef void (*ndrt_release_function)(void* user_data);

/* An array on memory of yours, with no copy. Strides count elements; null means dense. On a GPU, the memory must be
 * ready in the order of this thread's stream. If the call succeeds, `release`, unless null, is called once no array
 * or queued work uses the memory: by ndrt_waitall at the latest. */
NDRT_C_API ndrt_status ndrt_array_wrap(void* data, const int64_t* shape, const int64_t* strides, int32_t ndim,
                                       ndrt_dtype dtype, ndrt_device device, uint32_t flags,
                                       ndrt_release_function release, void* user_data, ndrt_array** array);

/* Another handle to the same array. */
NDRT_C_API ndrt_status ndrt_array_share(const ndrt_array* array, ndrt_array** shared);
/* Null is ignored. It is safe while work on the array is queued. */
NDRT_C_API void ndrt_array_free(ndrt_array* array);

/* `shape` and `strides` are valid as long as the handle is. Any of the three may be null. */
NDRT_C_API ndrt_status ndrt_array_layout(const ndrt_array* array, int32_t* ndim, const int64_t** shape,
                                         const int64_t** strides);
NDRT_C_API ndrt_status ndrt_array_dtype(const ndrt_array* array, ndrt_dtype* dtype);
NDRT_C_API ndrt_status ndrt_array_device(const ndrt_array* array, ndrt_device* device);

/* The elements' address on their device, valid in the order of this thread's stream. It fails unless the array is
 * dense; DLPack gives an address with its strides. The second counts as a write, so call it anew for each one. */
NDRT_C_API ndrt_status ndrt_array_data(const ndrt_array* array, const void** data);
NDRT_C_API ndrt_status ndrt_array_mutable_data(ndrt_array* array, void** data);

/* Waits, and copies the elements to the host in row-major order, as `dtype`. `bytes` must be their exact size.
 * A value may be rounded or truncated, but one beyond the range of `dtype` is an error. */
NDRT_C_API ndrt_status ndrt_array_read(const ndrt_array* array, ndrt_dtype dtype, void* destination, size_t bytes);
/* Between arrays of one shape, in any layout, dtype and device. */
NDRT_C_API ndrt_status ndrt_array_copy(const ndrt_array* source, ndrt_array* destination);
/* As C++ prints it. Pass the text to ndrt_text_free. */
NDRT_C_API ndrt_status ndrt_array_to_text(const ndrt_array* array, char** text);
NDRT_C_API void ndrt_text_free(char* text);

/* ---- DLPack ---- */

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* The memory is ready in the order of this thread's stream. The legacy struct refuses read-only memory. */
NDRT_C_API ndrt_status ndrt_array_to_dlpack(const ndrt_array* array, struct DLManagedTensorVersioned** tensor);
NDRT_C_API ndrt_status ndrt_array_to_legacy_dlpack(const ndrt_array* array, struct DLManagedTensor** tensor);

/* These take the tensor over even if they fail, and call its deleter once. */
NDRT_C_API ndrt_status ndrt_array_from_dlpack(struct DLManagedTensorVersioned* tensor, ndrt_array** array);
NDRT_C_API ndrt_status ndrt_array_from_legacy_dlpack(struct DLManagedTensor* tensor, ndrt_array** array);

/* ---- Ops ---- */

/* The value is text, as MXNet writes it: "-1", "1e-05", "True", "(3, 3)", "(0.5, None)", "None", "float16",
 * "gpu(0)". */
typedef struct ndrt_attr {
  const char* name;
  const char* value;
} ndrt_attr;

/* Runs an op, and gives a new handle for each of its outputs, of which it must have `num_outputs`. An optional
 * input may be null. */
NDRT_C_API ndrt_status ndrt_invoke(const char* op, ndrt_array* const* inputs, size_t num_inputs,
                                   const ndrt_attr* attrs, size_t num_attrs, ndrt_array** outputs,
                                   size_t num_outputs);
/* The same, into arrays of yours, in any layout. */
NDRT_C_API ndrt_status ndrt_invoke_into(const char* op, ndrt_array* const* inputs, size_t num_inputs,
                                        const ndrt_attr* attrs, size_t num_attrs, ndrt_array* const* outputs,
                                        size_t num_outputs);

/* Sets `count` to the number of ops, and writes the names of the first `capacity`, which are valid for good. */
NDRT_C_API ndrt_status ndrt_list_ops(const char** names, size_t capacity, size_t* count);

/* An op's description, from which a binding can make its signature. The texts are valid for good, but see
 * `default_value`. */
typedef struct ndrt_op_info {
  const char* name; /* Its own, if an alias was asked for. */
  const char* doc;
  const char* const* aliases;
  size_t num_aliases;
  size_t num_inputs;
  size_t num_attrs;
  int32_t several_outputs; /* Whether some attributes or inputs give more than one. */
} ndrt_op_info;

enum {
  NDRT_INPUT_OPTIONAL = 1, /* It may be null, or left out at the end. */
  NDRT_INPUT_VARIADIC = 2, /* The last input only: it stands for one array or more. */
  NDRT_INPUT_WRITTEN = 4,  /* The op writes to it. */
  NDRT_INPUT_INDEX = 8     /* Labels, lengths or indices: it may be on the CPU for an op on a GPU. */
};

typedef struct ndrt_input_info {
  const char* name;
  uint32_t flags;
} ndrt_input_info;

typedef struct ndrt_attr_info {
  const char* name;
  const char* doc;
  /* "boolean", "integer", "real", "number", "text", "shape", "dtype", "context", "choice", "integers" or "reals".
   */
  const char* type;
  /* As ndrt_invoke takes it, or null if it must be given. It is valid until this thread's next ndrt_describe_attr.
   */
  const char* default_value;
  const char* const* choices;
  size_t num_choices;
  int32_t takes_none;
} ndrt_attr_info;

NDRT_C_API ndrt_status ndrt_describe_op(const char* op, ndrt_op_info* info);
NDRT_C_API ndrt_status ndrt_describe_input(const char* op, size_t index, ndrt_input_info* info);
NDRT_C_API ndrt_status ndrt_describe_attr(const char* op, size_t index, ndrt_attr_info* info);

NDRT_C_API ndrt_status ndrt_load_plugin(const char* path);
NDRT_C_API ndrt_status ndrt_seed(uint64_t seed);

/* ---- Autograd ---- */

typedef int32_t ndrt_grad_req;
enum { NDRT_GRAD_WRITE = 0, NDRT_GRAD_ADD = 1, NDRT_GRAD_NULL = 2 };

/* Each sets a flag of this thread, and returns what it was. */
NDRT_C_API int32_t ndrt_set_recording(int32_t recording);
NDRT_C_API int32_t ndrt_set_training(int32_t training);

/* Makes the array a leaf. Backward writes into `grad` or, if that is null, into a new array of zeros. */
NDRT_C_API ndrt_status ndrt_array_attach_grad(ndrt_array* array, ndrt_grad_req grad_req, ndrt_array* grad);
NDRT_C_API ndrt_status ndrt_array_grad(const ndrt_array* array, ndrt_array** grad);
NDRT_C_API ndrt_status ndrt_array_detach(const ndrt_array* array, ndrt_array** detached);

enum { NDRT_BACKWARD_RETAIN_GRAPH = 1, NDRT_BACKWARD_PREDICT_MODE = 2 };

/* `head_grads`, or any of its entries, may be null, which stands for ones. */
NDRT_C_API ndrt_status ndrt_backward(ndrt_array* const* heads, ndrt_array* const* head_grads, size_t count,
                                     uint32_t flags);

/* ---- Parameter files ---- */

/* The arrays of a file, with their names. */
typedef struct ndrt_file ndrt_file;

typedef int32_t ndrt_format;
enum { NDRT_FORMAT_MXNET = 0, NDRT_FORMAT_NPZ = 1, NDRT_FORMAT_NPY = 2, NDRT_FORMAT_SAFETENSORS = 3 };

/* Without `names` it writes a plain list. The format follows the extension .npz, .npy or .safetensors, and any
 * other means MXNet's. A save that fails or is killed leaves the old file whole. */
NDRT_C_API ndrt_status ndrt_save(const char* path, const char* const* names, ndrt_array* const* arrays,
                                 size_t count);

enum { NDRT_SAVE_COMPRESS = 1 };

/* The same, whatever the extension. Only npz can be compressed, and only safetensors has metadata. */
NDRT_C_API ndrt_status ndrt_save_as(const char* path, ndrt_format format, uint32_t flags, const char* const* names,
                                    ndrt_array* const* arrays, size_t count, const ndrt_attr* metadata,
                                    size_t num_metadata);

/* Loads every array of a file in any format, which its content decides. `path` may also be a pipe, "-" for standard
 * input, or the index.json or the folder of a Hugging Face model. */
NDRT_C_API ndrt_status ndrt_load(const char* path, ndrt_device device, ndrt_file** file);
/* Reads only the listing. An array is then loaded each time that it is asked for. `limits`, unless null, changes
 * what the file may ask of its reader: "growth=1000,name_bytes=10000". */
NDRT_C_API ndrt_status ndrt_file_open(const char* path, ndrt_device device, const char* limits, ndrt_file** file);
/* The same for a file in memory, which is copied. */
NDRT_C_API ndrt_status ndrt_file_open_bytes(const void* bytes, size_t size, ndrt_device device, const char* limits,
                                            ndrt_file** file);

NDRT_C_API ndrt_status ndrt_file_format(const ndrt_file* file, ndrt_format* format);
/* `metadata` is valid as long as the file is. */
NDRT_C_API ndrt_status ndrt_file_metadata(const ndrt_file* file, const ndrt_attr** metadata, size_t* count);
NDRT_C_API ndrt_status ndrt_file_size(const ndrt_file* file, size_t* count);
/* `shape` is valid as long as the file is. `ndim` is -1 where MXNet saved a handle without storage. `dtype` is
 * -1 where ndrt lacks it, and then the array cannot be loaded. Any of the three may be null. */
NDRT_C_API ndrt_status ndrt_file_layout(const ndrt_file* file, size_t index, ndrt_dtype* dtype, int32_t* ndim,
                                        const int64_t** shape);
/* `name` is valid as long as the file is, and empty in a plain list. `array` is a new handle, or null where MXNet
 * saved one without storage. Either may be left out. Asking for a name that has a NUL in it is an error. */
NDRT_C_API ndrt_status ndrt_file_entry(const ndrt_file* file, size_t index, const char** name, ndrt_array** array);
/* By name. `array` is as above. */
NDRT_C_API ndrt_status ndrt_file_find(const ndrt_file* file, const char* name, ndrt_array** array);
/* Handles that it gave stay valid. */
NDRT_C_API void ndrt_file_free(ndrt_file* file);

/* ---- Models ---- */

/* A network that is ready for inference. Threads may run one at the same time. */
typedef struct ndrt_model ndrt_model;

/* From NAME-symbol.json and NAME-0000.params. The options are "output" and "input", once for each name, "dtype",
 * "memory_limit" and "cuda_graphs". */
NDRT_C_API ndrt_status ndrt_model_load(const char* symbol_path, const char* parameters_path, ndrt_device device,
                                       const ndrt_attr* options, size_t num_options, ndrt_model** model);
/* From the contents of those two files, which it does not need afterwards. */
NDRT_C_API ndrt_status ndrt_model_load_bytes(const void* symbol, size_t symbol_size, const void* parameters,
                                             size_t parameters_size, ndrt_device device, const ndrt_attr* options,
                                             size_t num_options, ndrt_model** model);

/* The names are valid as long as the model is. */
NDRT_C_API ndrt_status ndrt_model_input_names(const ndrt_model* model, const char* const** names, size_t* count);
NDRT_C_API ndrt_status ndrt_model_output_names(const ndrt_model* model, const char* const** names, size_t* count);

/* Gives a new handle for each of the model's outputs, of which it must have `num_outputs`. Without `names`, the
 * inputs are in the model's order. They may be on any device. Placeholders give placeholders. */
NDRT_C_API ndrt_status ndrt_model_run(const ndrt_model* model, const char* const* names, ndrt_array* const* inputs,
                                      size_t num_inputs, ndrt_array** outputs, size_t num_outputs);

NDRT_C_API ndrt_status ndrt_model_save(const ndrt_model* model, const char* symbol_path,
                                       const char* parameters_path);
/* Null is ignored. Handles that it gave stay valid. */
NDRT_C_API void ndrt_model_free(ndrt_model* model);

/* ---- Language models ---- */

/* An n-gram model with back-off. It never changes, so threads may share one. */
typedef struct ndrt_language_model ndrt_language_model;

/* From an ARPA file, plain or gzipped, or from what ndrt_language_model_save wrote. */
NDRT_C_API ndrt_status ndrt_language_model_load(const char* path, ndrt_language_model** model);
/* As safetensors. */
NDRT_C_API ndrt_status ndrt_language_model_save(const ndrt_language_model* model, const char* path);

NDRT_C_API ndrt_status ndrt_language_model_order(const ndrt_language_model* model, int32_t* order);
/* Words are numbered from 0, with <unk>, <s> and </s> among them. */
NDRT_C_API ndrt_status ndrt_language_model_num_words(const ndrt_language_model* model, int32_t* count);
/* `word` is `size` bytes with no NUL after them, and is valid as long as the model is. */
NDRT_C_API ndrt_status ndrt_language_model_word(const ndrt_language_model* model, int32_t index, const char** word,
                                                size_t* size);
/* `index` is -1 for a word that the model lacks. */
NDRT_C_API ndrt_status ndrt_language_model_find(const ndrt_language_model* model, const char* word, int32_t* index);

enum { NDRT_SCORE_NO_BOS = 1, NDRT_SCORE_NO_EOS = 2 };

/* The base-10 logarithm of the probability of some words with spaces between them, after <s> and with </s> unless
 * the flags say otherwise. */
NDRT_C_API ndrt_status ndrt_language_model_score(const ndrt_language_model* model, const char* sentence,
                                                 uint32_t flags, double* log10_probability);
/* Null is ignored. A decoder that was given the model keeps it. */
NDRT_C_API void ndrt_language_model_free(ndrt_language_model* model);

/* ---- Beam search ---- */

/* A vocabulary and its model, which threads may share. docs/decoding.md gives the rules and the options. */
typedef struct ndrt_decoder ndrt_decoder;
/* The results of a search, which own all that their hypotheses point to. */
typedef struct ndrt_decoding ndrt_decoding;
/* One utterance whose frames come in chunks. One thread may use it at a time. */
typedef struct ndrt_decoding_stream ndrt_decoding_stream;

typedef struct ndrt_word {
  const char* text;
  int64_t start; /* Its first frame. */
  int64_t end;   /* The frame after its last. */
  double confidence;
} ndrt_word;

/* score = ctc_score + alpha (lm_score + unknown_score) + beta word_count + hotword_score. */
typedef struct ndrt_hypothesis {
  const char* text;
  const int32_t* labels;
  size_t num_labels;
  const ndrt_word* words;
  size_t num_words;
  double score;
  double ctc_score;
  double lm_score;
  double unknown_score;
  double hotword_score;
  int64_t word_count;
} ndrt_hypothesis;

/* Any model of words. `history` has the last `order` - 1 of them, with <s> before the first, and </s> is scored
 * last. `score` runs on the thread that searches, and returns 0, or anything else to make the search fail. */
typedef struct ndrt_word_scorer {
  int (*score)(void* user, const char* const* history, size_t history_size, const char* word,
               double* log10_probability, int* is_unknown);
  void* user;
  int32_t order;
} ndrt_word_scorer;

/* `model` and `scorer` may be null, and one must be. The options are "blank", "separator", "unit" and, once for
 * each word, "known_word". */
NDRT_C_API ndrt_status ndrt_decoder_create(const char* const* tokens, size_t num_tokens,
                                           const ndrt_language_model* model, const ndrt_word_scorer* scorer,
                                           const ndrt_attr* options, size_t num_options, ndrt_decoder** decoder);
/* `emissions` is (T, C), or (T, N, C) with `lengths` null or (N,). The options are those of a search, with
 * "hotword" and "previous_word" once for each. */
NDRT_C_API ndrt_status ndrt_decoder_decode(const ndrt_decoder* decoder, const ndrt_array* emissions,
                                           const ndrt_array* lengths, const ndrt_attr* options, size_t num_options,
                                           ndrt_decoding** decoding);
/* Null is ignored, here and below. Its streams and results stay valid. */
NDRT_C_API void ndrt_decoder_free(ndrt_decoder* decoder);

/* A sample has one hypothesis at least, and the best comes first. */
NDRT_C_API ndrt_status ndrt_decoding_hypotheses(const ndrt_decoding* decoding, size_t sample,
                                                const ndrt_hypothesis** hypotheses, size_t* count);
NDRT_C_API void ndrt_decoding_free(ndrt_decoding* decoding);

NDRT_C_API ndrt_status ndrt_decoding_stream_create(const ndrt_decoder* decoder, const ndrt_attr* options,
                                                   size_t num_options, ndrt_decoding_stream** stream);
/* `emissions` is (T, C). */
NDRT_C_API ndrt_status ndrt_decoding_stream_feed(ndrt_decoding_stream* stream, const ndrt_array* emissions);
/* One sample: what ndrt_decoder_decode gives for the frames so far. More may follow. */
NDRT_C_API ndrt_status ndrt_decoding_stream_result(ndrt_decoding_stream* stream, ndrt_decoding** decoding);
NDRT_C_API void ndrt_decoding_stream_free(ndrt_decoding_stream* stream);

#ifdef __cplusplus
}
#endif

/* NOLINTEND(modernize-*) */

#endif
