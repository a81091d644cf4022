# A family is a folder, and every source in it is built: adding an op touches no build file.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS *.cu cublas.cpp convolution/gpu/*.cpp)
list(REMOVE_ITEM sources ${cuda_sources})

ndrt_add_layer(ndrt_ops ${sources} CUDA ${cuda_sources})
# At -O3 the compiler spends a minute vectorising the reductions' rare scalar loops.
set_source_files_properties(reduce/reduce.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
# These only plan, and their strings would be inlined into tens of kilobytes.
set_source_files_properties(matmul/einsum.cpp matmul/equation.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
target_link_libraries(ndrt_ops PUBLIC ndrt_runtime PRIVATE ndrt_highway_library)
