file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
ndrt_add_layer(ndrt_c_api ${sources})
target_link_libraries(ndrt_c_api PUBLIC ndrt_graph ndrt_decoding)
