#pragma once

// What we use of the C interface of XLA's FFI, under names of our own, so that the package builds without jaxlib. A
// test compares the layouts with the official header's. Later versions add members only at a struct's end.

#include <cstddef>
#include <cstdint>

namespace ndrt::python::xla {

enum class Type : int {
  pred = 1,
  s8 = 2,
  s16 = 3,
  s32 = 4,
  s64 = 5,
  u8 = 6,
  u16 = 7,
  u32 = 8,
  u64 = 9,
  f16 = 10,
  f32 = 11,
  f64 = 12,
  bf16 = 16,
};

enum class Code : int { invalid_argument = 3, internal = 13 };

/// XLA destroys one that a handler returns. Null is success.
struct Failure;

struct Extension {
  static constexpr int kMetadata = 1;

  std::size_t size;
  int type;
  Extension* next;
};

/// How most structs start.
struct Head {
  std::size_t size;
  Extension* extension = nullptr;
};

/// The default is the first version that we know.
struct Version {
  static constexpr int kLastKnownMinor = 6;

  Head head{sizeof(Version)};
  int major = 0;
  int minor = 1;
};

struct Metadata {
  std::size_t size;
  Version version;
  std::uint32_t traits;
};

/// A call that has it only asks about the handler.
struct MetadataQuery {
  Extension extension;
  Metadata* metadata;
};

struct Buffer {
  Head head;
  Type type;
  void* data;
  std::int64_t rank;
  const std::int64_t* extents;
};

struct Buffers {
  Head head;
  std::int64_t count;
  const int* kinds;
  const Buffer* const* items;
};

struct Scalar {
  Type type;
  const void* value;
};

struct Attributes {
  static constexpr int kScalar = 3;

  Head head;
  std::int64_t count;
  const int* kinds;
  const void* names;
  const void* const* items;
};

struct FailureRequest {
  Head head{sizeof(FailureRequest)};
  const char* message;
  Code code;
};

struct StreamRequest {
  Head head{sizeof(StreamRequest)};
  void* context;
  void* stream = nullptr;
};

struct Api {
  Head head;
  Version version;
  const void* internal;
  Failure* (*make_failure)(FailureRequest*);
  const void* unused[3];
  Failure* (*get_stream)(StreamRequest*);
};

struct CallFrame {
  Head head;
  const Api* api;
  void* context;
  int stage;
  Buffers arguments;
  Buffers results;
  Attributes attributes;
};

}  // namespace ndrt::python::xla
