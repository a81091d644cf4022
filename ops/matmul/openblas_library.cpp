// Up to 0.3.24, OpenBLAS takes an Intel CPU that is newer than itself for a Pentium 4, and multiplies up to six
// times slower. OPENBLAS_CORETYPE corrects that, but is read only as the library loads.

#include "ops/matmul/openblas_library.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace ndrt::inline v1::detail {
namespace {

SharedLibrary open_as_it_is() { return {"libopenblas.so.0", "libopenblas.so"}; }

/// Null if this CPU has nothing better than the fallback.
const char* core_setting() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    return "OPENBLAS_CORETYPE=SkylakeX";
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return "OPENBLAS_CORETYPE=Haswell";
#endif
  return nullptr;
}

bool has_fallen_back(const SharedLibrary& library) {
  const char* (*core_name)() = nullptr;
  return std::getenv("OPENBLAS_CORETYPE") == nullptr && library.find(core_name, "openblas_get_corename") &&
         std::string_view(core_name()) == "Prescott";
}

/// setenv could free the table under another thread's getenv, so a copy stands in for it and is never freed.
SharedLibrary open_with(const char* setting) {
  static auto& copy = *new std::vector<char*>;
  const std::atomic_ref table(environ);
  char** const original = table;
  copy.assign({const_cast<char*>(setting)});
  for (char** entry = original; entry != nullptr && *entry != nullptr; ++entry) copy.push_back(*entry);
  copy.push_back(nullptr);
  char** stand_in = copy.data();
  table = stand_in;
  const SharedLibrary library = open_as_it_is();
  table.compare_exchange_strong(stand_in, original);
  return library;
}

}  // namespace

SharedLibrary open_openblas() {
  SharedLibrary library = open_as_it_is();
  const char* const setting = core_setting();
  if (setting == nullptr || !has_fallen_back(library)) return library;
  // If the host has it open too, it stays loaded and keeps its kernels.
  library.close();
  return open_with(setting);
}

}  // namespace ndrt::inline v1::detail
