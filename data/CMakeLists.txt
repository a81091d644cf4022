file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ndrt_add_layer(ndrt_data ${sources})
target_link_libraries(ndrt_data PUBLIC ndrt_params)
