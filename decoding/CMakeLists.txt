file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.cu)
ndrt_add_layer(ndrt_decoding ${sources} CUDA ${cuda_sources})
target_link_libraries(ndrt_decoding PUBLIC ndrt_params PRIVATE ndrt_zlib_library)
