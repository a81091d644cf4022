# The level is that of the host's code: see ndrt_add_tests.
string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

add_library(test_support OBJECT)
ndrt_sources(test_support support/main.cpp CUDA support/gpu_tools.cu)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/runtime/include)
target_link_libraries(test_support PUBLIC GTest::gmock)

# A run of a GoogleTest program. tools/check_skips.py reads its report.
function(ndrt_add_test_run name)
  add_test(NAME ${name} COMMAND ${ARGN} --gtest_brief=1 --gtest_output=xml:${PROJECT_BINARY_DIR}/reports/${name}.xml)
endfunction()

# A GoogleTest program made of a folder's sources.
function(ndrt_add_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  file(GLOB cuda_sources CONFIGURE_DEPENDS ${folder}/*.cu)
  add_executable(${folder}_tests)
  ndrt_sources(${folder}_tests ${sources} CUDA ${cuda_sources})
  target_link_libraries(${folder}_tests PRIVATE test_support ndrt_fmt_library ${ARGN})
  # GoogleTest's macros take three times as long to compile at -O3.
  target_compile_options(${folder}_tests PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1>)
  ndrt_add_test_run(${folder} ${folder}_tests)
endfunction()

ndrt_add_tests(runtime ndrt_runtime)
set_source_files_properties(runtime/per_thread_stream_test.cu PROPERTIES COMPILE_OPTIONS --default-stream=per-thread)
ndrt_add_tests(ops ndrt::ndrt)
ndrt_add_tests(openblas ndrt_runtime)
file(GLOB openblas_sources ../ops/engine/gemm/openblas*.cpp)
target_sources(openblas_tests PRIVATE ${openblas_sources})
target_include_directories(openblas_tests PRIVATE ../ops/include)
ndrt_add_tests(params ndrt::ndrt)
ndrt_add_tests(graph ndrt::ndrt)
ndrt_add_tests(gluon ndrt::ndrt)
ndrt_add_tests(data ndrt::ndrt)
ndrt_add_tests(shortage ndrt::ndrt)
ndrt_add_tests(c_api ndrt::ndrt)
ndrt_add_tests(warpctc ndrt::ndrt ndrt::warpctc)

# DLPack's own header, which the apache-tvm-ffi wheel ships. Without it, the tests that need it skip.
if(Python_EXECUTABLE)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('platlib'))"
                  OUTPUT_VARIABLE site_packages OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h PATHS ${site_packages}/tvm_ffi/include NO_DEFAULT_PATH)
endif()
if(DLPACK_INCLUDE_DIR)
  set_source_files_properties(runtime/dlpack_test.cpp PROPERTIES COMPILE_OPTIONS "-isystem;${DLPACK_INCLUDE_DIR}")
endif()

add_library(stale_plugin MODULE)
ndrt_sources(stale_plugin support/stale_plugin.cpp)
add_dependencies(ops_tests my_ops stale_plugin)
target_link_libraries(ops_tests PRIVATE ${CMAKE_DL_LIBS})

# The ops again, on the code that this machine would not pick by itself.
function(ndrt_add_ops_variant name)
  ndrt_add_test_run(ops_${name} ops_tests)
  set_tests_properties(ops_${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()
ndrt_add_ops_variant(baseline_without_blas NDRT_CPU_TARGET=baseline NDRT_BLAS=0)
ndrt_add_ops_variant(avx2_poisoned NDRT_CPU_TARGET=avx2 NDRT_DEBUG=1)

# Programs that the Python tests run.
ndrt_add_program(file_tool support/file_tool.cpp)
add_executable(predict_program)
ndrt_sources(predict_program predict/program.c)
target_link_libraries(predict_program PRIVATE ndrt::predict)
ndrt_add_program(process_cases process/cases.cpp CUDA support/gpu_tools.cu)
target_link_libraries(process_cases PRIVATE Threads::Threads)
foreach(name interrupted limits)
  ndrt_add_program(process_${name} process/${name}.cpp)
  target_link_libraries(process_${name} PRIVATE Threads::Threads)
endforeach()
add_library(stand_in_openblas SHARED)
ndrt_sources(stand_in_openblas process/stand_in_openblas.cpp)
set_target_properties(stand_in_openblas PROPERTIES OUTPUT_NAME openblas SOVERSION 0
                                                   LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand_in_openblas)

ndrt_add_program(exit_matrix_cpp process/exit_matrix.cpp)
ndrt_add_program(exit_matrix_c process/exit_matrix.c)
add_executable(exit_matrix_dlopen)
ndrt_sources(exit_matrix_dlopen process/exit_matrix.c)
target_include_directories(exit_matrix_dlopen PRIVATE ${PROJECT_SOURCE_DIR}/c_api/include)
target_compile_definitions(exit_matrix_dlopen PRIVATE OPENS_LIBRARY)
foreach(language cpp c dlopen)
  target_link_libraries(exit_matrix_${language} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
if(NDRT_CUDA)
  add_subdirectory(stand_ins)
  add_library(trouble MODULE)
  ndrt_sources(trouble process/trouble.cpp CUDA support/gpu_tools.cu)
  target_link_libraries(trouble PRIVATE ndrt::ndrt)
endif()
