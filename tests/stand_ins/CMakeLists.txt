# Libraries under the names of CUDA's, NVML's and NCCL's, for what one GPU, or none, cannot show.

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand_ins)

function(ndrt_add_stand_in target name version)
  add_library(${target} SHARED)
  ndrt_sources(${target} ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
endfunction()

ndrt_add_stand_in(stand_in_nccl nccl 2 CUDA nccl_library.cu)
ndrt_add_stand_in(stand_in_cuda cuda 1 cuda_library.cpp)
target_link_libraries(stand_in_cuda PUBLIC CUDA::toolkit)
# Its GPUs are ones that this build can use. `all` and `native` name no number, and pass for any.
string(REGEX MATCH "[0-9]+" architecture "${CMAKE_CUDA_ARCHITECTURES};90")
target_compile_definitions(stand_in_cuda PUBLIC NDRT_BUILT_ARCHITECTURE=${architecture})
ndrt_add_stand_in(stand_in_nvml nvidia-ml 1 nvml_library.cpp)
target_link_libraries(stand_in_nvml PRIVATE stand_in_cuda)

# The runtime's host code as it is, with its tests of checks and of memory. The stand-in replays no CUDA graph.
add_executable(stand_in_tests)
ndrt_sources(stand_in_tests kernels.cpp gpu_count_test.cpp two_gpus_test.cpp ../runtime/checks_test.cpp
                            ../runtime/memory_test.cpp ../support/main.cpp
                            "$<FILTER:$<TARGET_OBJECTS:ndrt_runtime>,EXCLUDE,(\\.cu|cuda_graph\\.cpp)\\.o$>")
target_include_directories(stand_in_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_compile_options(stand_in_tests PRIVATE -O1)
target_link_options(stand_in_tests PRIVATE LINKER:--no-as-needed LINKER:--disable-new-dtags)
target_link_libraries(stand_in_tests PRIVATE stand_in_cuda stand_in_nvml GTest::gmock ndrt_fmt_library
                                             ndrt_highway_library OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
set_target_properties(stand_in_tests PROPERTIES CUDA_RUNTIME_LIBRARY None)
ndrt_add_test_run(stand_in stand_in_tests --gtest_filter=-*/cpu)
set_tests_properties(stand_in PROPERTIES ENVIRONMENT_MODIFICATION "CUDA_VISIBLE_DEVICES=unset:;CUDA_DEVICE_ORDER=unset:")
