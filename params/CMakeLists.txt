file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
ndrt_add_layer(ndrt_params ${sources})
target_link_libraries(ndrt_params PUBLIC ndrt_ops PRIVATE ndrt_json_library ndrt_pcre2_library ndrt_zip_library)
