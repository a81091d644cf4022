#include "ops/convolution/gpu/cudnn_library.h"

#include <algorithm>

#include "runtime/internal/package_folders.h"
#include "runtime/internal/reentry.h"
#include "runtime/internal/settings.h"
#include "runtime/internal/shared_library.h"

namespace ndrt::detail::cudnn {

const Library* Library::get() {
  return made_once([]() -> const Library* {
    if (!settings().use_blas) return nullptr;
    constexpr const char* kName = "libcudnn.so.9";
    const std::string from_pip = find_in_packages("nvidia/cudnn/lib/libcudnn.so.9");
    // A process can have only one cuDNN, and a PyTorch that is imported later refuses an older one than pip's.
    const bool is_loaded = dlopen(kName, RTLD_LAZY | RTLD_NOLOAD) != nullptr;
    const SharedLibrary library{is_loaded ? kName : from_pip.c_str(), prefer_conda(kName).c_str(),
                                "/usr/local/cuda/lib64/libcudnn.so.9"};
    static Library found;
    const bool usable =
        library.find(found.create, "cudnnCreate") && library.find(found.set_stream, "cudnnSetStream") &&
        library.find(found.create_descriptor, "cudnnBackendCreateDescriptor") &&
        library.find(found.destroy_descriptor, "cudnnBackendDestroyDescriptor") &&
        library.find(found.set_attribute, "cudnnBackendSetAttribute") &&
        library.find(found.get_attribute, "cudnnBackendGetAttribute") &&
        library.find(found.finalize, "cudnnBackendFinalize") &&
        library.find(found.execute, "cudnnBackendExecute") && library.find(found.describe, "cudnnGetErrorString");
    return usable ? &found : nullptr;
  });
}

Descriptor::Descriptor(Kind kind) {
  void* made = nullptr;
  status_ = Library::get()->create_descriptor(kind, &made);
  if (is_valid()) handle_.reset(made, Library::get()->destroy_descriptor);
}

Descriptor& Descriptor::set(Name name, Type type, const void* values, std::size_t count) {
  if (is_valid())
    status_ = Library::get()->set_attribute(get(), name, type, static_cast<std::int64_t>(count), values);
  return *this;
}

Descriptor& Descriptor::set(Name name, const Descriptor& other) {
  if (is_valid()) status_ = other.status_;
  parts_.insert(parts_.end(), other.parts_.begin(), other.parts_.end());
  parts_.push_back(other.handle_);
  return set(name, Type::descriptor, other.get());
}

Descriptor& Descriptor::finalize() {
  if (is_valid()) status_ = Library::get()->finalize(get());
  return *this;
}

std::int64_t Descriptor::read(Name name, Type type, void* values, std::size_t capacity) const {
  if (!is_valid()) return -1;
  std::int64_t count = 0;
  const int status =
      Library::get()->get_attribute(get(), name, type, static_cast<std::int64_t>(capacity), &count, values);
  return status == kSuccess ? count : -1;
}

std::vector<Descriptor> Descriptor::read(Name name, Kind kind, std::size_t capacity) const {
  std::vector<Descriptor> found;
  std::vector<void*> handles;
  while (found.size() < capacity) {
    Descriptor& each = found.emplace_back(kind);
    if (!each.is_valid()) return {};
    each.parts_ = parts_;
    handles.push_back(each.get());
  }
  const std::int64_t count = read(name, Type::descriptor, static_cast<void*>(handles.data()), capacity);
  found.erase(found.begin() + std::clamp<std::int64_t>(count, 0, std::ssize(found)), found.end());
  return found;
}

}  // namespace ndrt::detail::cudnn
