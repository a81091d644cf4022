add_library(ndrt_bench MODULE)
ndrt_sources(ndrt_bench bridge.cpp CUDA bare_launch.cu)
target_link_libraries(ndrt_bench PRIVATE ndrt::ndrt)
