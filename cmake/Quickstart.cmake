# examples/quickstart.cpp, linked with the three layers that it runs. The preset `quickstart` compiles them without
# optimisation, so no library is made of them.

add_executable(quickstart)
ndrt_sources(quickstart examples/quickstart.cpp)
target_include_directories(quickstart PRIVATE ${ndrt_include_folders})
target_link_libraries(quickstart PRIVATE ndrt_runtime ndrt_ops ndrt_params)

# Without optimisation, most of the time would go to reading these again and again.
set(common <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <mutex> <numeric> <thread>
           <ndrt/runtime/ndarray.h> ${PROJECT_SOURCE_DIR}/runtime/internal/fail.h)
target_precompile_headers(ndrt_runtime PRIVATE ${common})
target_precompile_headers(ndrt_ops PRIVATE ${common} <ndrt/ops/op.h>)
target_precompile_headers(ndrt_params REUSE_FROM ndrt_ops)
