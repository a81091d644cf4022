ndrt_add_layer(ndrt_runtime
  src/arena.cpp
  src/array_view.cpp
  src/borrow.cpp
  src/box_plan.cpp
  src/capacity.cpp
  src/context.cpp
  src/copy.cpp
  src/copy_past_cache.cpp
  src/cpu_target.cpp
  src/devices.cpp
  src/dlpack.cpp
  src/dtype.cpp
  src/element_text.cpp
  src/error.cpp
  src/gpu_plan.cpp
  src/host_allocator.cpp
  src/host_pool.cpp
  src/layout.cpp
  src/map_cpu.cpp
  src/memory.cpp
  src/ndarray.cpp
  src/plan.cpp
  src/print.cpp
  src/settings.cpp
  src/spare_threads.cpp
  src/storage.cpp
  src/threads.cpp
  src/tile.cpp
  src/transpose.cpp
  src/visible_devices.cpp
  CUDA
  src/cuda/capture.cpp
  src/cuda/census.cpp
  src/cuda/check_batch.cpp
  src/cuda/copy.cu
  src/cuda/device_memory.cpp
  src/cuda/driver.cpp
  src/cuda/event.cpp
  src/cuda/execution.cpp
  src/cuda/faults.cpp
  src/cuda/lifetime.cpp
  src/cuda/lineage.cpp
  src/cuda/pool.cpp
  src/cuda/relay.cu
  src/cuda/releases.cpp
  src/cuda/staging.cpp
  src/cuda/stream.cpp
  src/cuda/transfer.cpp)
if(NDRT_CUDA)
  # Never built. It gives lint the file's compile command.
  ndrt_add_layer(ndrt_no_cuda src/no_cuda.cpp)
  set_target_properties(ndrt_no_cuda PROPERTIES EXCLUDE_FROM_ALL ON)
else()
  target_sources(ndrt_runtime PRIVATE src/no_cuda.cpp)
endif()
target_link_libraries(ndrt_runtime PRIVATE ndrt_highway_library OpenMP::OpenMP_CXX Threads::Threads ${CMAKE_DL_LIBS})

set(build_options "${CMAKE_BUILD_TYPE}, ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
if(NDRT_CUDA)
  list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
  string(APPEND build_options ", CUDA ${CUDAToolkit_VERSION} for ${architectures}")
else()
  string(APPEND build_options ", without CUDA")
endif()
set_source_files_properties(src/devices.cpp PROPERTIES COMPILE_DEFINITIONS "NDRT_BUILD_OPTIONS=\"${build_options}\"")
