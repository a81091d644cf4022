// Contexts, streams, threads, memory and the random generator.

#include <ndrt/ops/random.h>
#include <ndrt/runtime/devices.h>
#include <ndrt/runtime/memory.h>

#include <array>
#include <forward_list>

#include "python_bindings/src/convert.h"

namespace ndrt::python {
namespace {

// The `with` blocks that this thread is inside, innermost first.
thread_local std::forward_list<ContextScope> context_scopes;
thread_local std::forward_list<StreamScope> stream_scopes;

void leave_innermost(auto& scopes) {
  if (scopes.empty()) throw Error(ErrorKind::state, "this thread is not inside such a `with` block");
  scopes.pop_front();
}

const char* type_of(Context context) { return context.is_gpu() ? "gpu" : "cpu"; }

Context make_context(const std::string& type, int id) {
  if (type == "gpu") return gpu(id);
  if (type == "cpu" || type == "cpu_pinned" || type == "cpu_shared") return cpu(id);
  throw Error(ErrorKind::value, "expected device_type 'cpu' or 'gpu', got '" + type + "'");
}

/// A scope that never ends.
void set_current_context(Context context) {
  alignas(ContextScope) std::array<std::byte, sizeof(ContextScope)> room{};
  new (room.data()) ContextScope(context);
}

void bind_context(nb::module_& module) {
  nb::class_<Context>(module, "Context", nb::is_final(), nb::sig("@typing.final\nclass Context(object)"),
                      "Where an array lives. Inside `with ctx:` it is this thread's default for new arrays.")
      .def(
          "__init__",
          [](Context* self, const std::string& type, int id) { new (self) Context(make_context(type, id)); },
          "device_type"_a, "device_id"_a = 0)
      .def(nb::init<Context>(), "device_type"_a)
      .def_static("best", &Context::best, ReleasesGil(), "The first usable GPU, else cpu(0). It starts CUDA.")
      .def_prop_rw_static(
          "default_ctx", [](nb::handle) { return Context::current(); },
          [](nb::handle, Context context) { set_current_context(context); })
      .def_prop_ro("device_type", type_of)
      .def_prop_ro("device_typeid", [](Context self) { return self.is_gpu() ? 2 : 1; })
      .def_prop_ro("device_id", &Context::device_id)
      .def("empty_cache", empty_cache, ReleasesGil(), "Gives cached memory back to the system.")
      .def("__repr__", [](Context self) { return to_string(self); })
      .def(
          "__eq__", [](Context self, Context other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](Context self) { return self.is_gpu() ? self.device_id() + 1 : -self.device_id(); })
      .def("__reduce__",
           [](Context self) {
             return nb::make_tuple(nb::type<Context>(), nb::make_tuple(type_of(self), self.device_id()));
           })
      .def("__enter__",
           [](Context self) {
             context_scopes.emplace_front(self);
             return self;
           })
      .def("__exit__", [](Context, const nb::args&) { leave_innermost(context_scopes); });
}

}  // namespace

void bind_runtime(nb::module_& module) {
  bind_context(module);
  module.def("current_context", Context::current, "The context of the innermost `with ctx:`, else cpu(0).");
  module.def("set_current_context", set_current_context);
  module.def("num_gpus", num_gpus, "Counts the usable GPUs without starting CUDA, so a later fork can use them.");
  module.def("waitall", waitall, ReleasesGil(),
             "Waits for all queued work, and raises for a bad value that no read has raised.");
  module.def("check_errors", check_errors, "Raises an error that a finished kernel has reported. It never waits.");
  module.def("set_num_threads", set_num_threads, "count"_a, "Bounds the threads of CPU ops and of OpenBLAS.");
  module.def("num_threads", num_threads);
  module.def("random_state", [] {
    const random::State state = random::get_state();
    return nb::make_tuple(state.seed, state.draws, state.forks);
  });
  module.def("set_random_state", [](std::uint64_t seed, std::uint64_t draws, std::uint64_t forks) {
    random::set_state({seed, draws, forks});
  });
  module.def("seed", random::seed);
  module.def("describe_installation", describe_installation, ReleasesGil());

  module.def(
      "enter_stream",
      [](Context context, std::uintptr_t handle) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds streams as integers.
        stream_scopes.emplace_front(context, reinterpret_cast<StreamHandle>(handle));
      },
      ReleasesGil());
  module.def("leave_stream", [] { leave_innermost(stream_scopes); });
  module.def(
      "current_stream", [](Context context) { return reinterpret_cast<std::uintptr_t>(current_stream(context)); },
      "ctx"_a, "The cudaStream_t of this thread's work on `ctx`. It is 0 for the legacy stream, and for the CPU.");

  module.def(
      "gpu_memory_info",
      [](int device_id) {
        const GpuInfo info = without_gil([=] { return gpu_info(device_id); });
        return nb::make_tuple(info.free_bytes, info.total_bytes);
      },
      "device_id"_a = 0, "The GPU's free and total bytes.");
  module.def("memory_stats", [](Context context) {
    const MemoryStats stats = memory_stats(context);
    return nb::make_tuple(stats.in_use, stats.peak_in_use, stats.cached, stats.cache_hits,
                          stats.system_allocations);
  });
  module.def("reset_peak_memory", reset_peak_memory, "ctx"_a);
}

}  // namespace ndrt::python
