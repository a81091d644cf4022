file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
file(GLOB cuda_sources CONFIGURE_DEPENDS */*.cu)
ndrt_add_layer(ndrt_gluon ${sources} CUDA ${cuda_sources})
target_link_libraries(ndrt_gluon PUBLIC ndrt_params)

# These only call ops, so their size counts for more than their speed.
file(GLOB callers CONFIGURE_DEPENDS loss/*.cpp rnn/*.cpp)
set_source_files_properties(${callers} PROPERTIES COMPILE_OPTIONS -Os)
