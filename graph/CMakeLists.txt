file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ndrt_add_layer(ndrt_graph ${sources})
target_link_libraries(ndrt_graph PUBLIC ndrt_params PRIVATE ndrt_json_library)
