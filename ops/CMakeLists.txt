# A family is a folder, and every source in it is built: adding an op touches no build file.
file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
file(GLOB cuda_sources CONFIGURE_DEPENDS */*.cu matmul/cublas.cpp)
list(REMOVE_ITEM sources ${cuda_sources})

ndrt_add_layer(ndrt_ops ${sources} CUDA ${cuda_sources})
target_link_libraries(ndrt_ops PUBLIC ndrt_runtime)
