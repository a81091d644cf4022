#pragma once

// DLPack 1.3's structs under names of our own, since Debian's header is too old, and a program may include another.
// A test compares their layout with the official header's.

#include <ndrt/runtime/ndarray.h>

#include <cstdint>

namespace ndrt::detail::dl {

struct Version {
  std::uint32_t major = 1;
  std::uint32_t minor = 3;
};

enum DeviceType : std::int32_t { kCpu = 1, kCuda = 2, kPinnedHost = 3, kManaged = 13 };

struct Device {
  std::int32_t type;
  std::int32_t id;

  friend bool operator==(Device, Device) = default;
};

enum TypeCode : std::uint8_t { kInt = 0, kUnsigned = 1, kFloat = 2, kBFloat = 4, kComplex = 5, kBool = 6 };

struct DataType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;

  friend bool operator==(DataType, DataType) = default;
};

struct Tensor {
  void* data;
  Device device;
  std::int32_t ndim;
  DataType dtype;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct Legacy {
  Tensor tensor;
  void* manager;
  void (*deleter)(Legacy*);
};

enum Flag : std::uint64_t { kReadOnly = 1, kIsCopied = 2 };

struct Versioned {
  Version version;
  void* manager;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  Tensor tensor;
};

/// DLPack has one CPU.
inline Device device_of(Context context) {
  return context.is_gpu() ? Device{kCuda, context.device_id()} : Device{kCpu, 0};
}

/// Throws for a device that ndrt cannot use.
NDRT_API Context context_of(Device device);

/// An array on the memory that `tensor` describes. Without an owner, the caller keeps the memory alive.
NDRT_API NDArray borrow_tensor(const Tensor& tensor, bool read_only, std::shared_ptr<void> owner);

}  // namespace ndrt::detail::dl
