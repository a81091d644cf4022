#include "python_bindings/src/convert.h"

namespace ndrt::python {

void bind_distributed(nb::module_ module) {
  module.def("rank", distributed::rank, ReleasesGil());
  module.def("size", distributed::size, ReleasesGil());
  module.def("local_rank", distributed::local_rank, ReleasesGil(),
             "The rank among the processes of this machine, by which to choose a GPU.");
  module.def("barrier", distributed::barrier, ReleasesGil());
  module.def("set_timeout", distributed::set_timeout, "seconds"_a,
             "How long a call waits for the other ranks before it raises: half an hour at first.");
  module.def("allreduce", [](const nb::list& given) {
    const std::vector<NDArray> arrays = to_arrays(given, "allreduce: each array");
    without_gil([&] { distributed::allreduce(arrays); });
  });
  module.def("broadcast", [](const nb::list& given, int root) {
    const std::vector<NDArray> arrays = to_arrays(given, "broadcast: each array");
    without_gil([&] { distributed::broadcast(arrays, root); });
  });
}

}  // namespace ndrt::python
