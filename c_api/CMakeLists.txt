ndrt_add_layer(ndrt_c_api src/arrays.cpp src/boundary.cpp src/files.cpp src/ops.cpp src/runtime.cpp)
target_link_libraries(ndrt_c_api PUBLIC ndrt_params)
