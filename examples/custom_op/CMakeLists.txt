# Without CUDA, the same file builds as C++, with its CPU kernels alone.
if(NOT NDRT_CUDA)
  set_source_files_properties(my_ops.cu PROPERTIES LANGUAGE CXX)
endif()

add_library(my_ops MODULE)
ndrt_sources(my_ops my_ops.cu)
target_link_libraries(my_ops PRIVATE ndrt::ndrt)

ndrt_add_program(custom_op main.cpp)
add_dependencies(custom_op my_ops)
