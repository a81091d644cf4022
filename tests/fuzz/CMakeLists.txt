# Only the code for files is built with the sanitizers. They still see every allocation of the runtime.
set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/params/files/*.cpp)
add_library(fuzzed_files OBJECT)
ndrt_sources(fuzzed_files ${sources})
target_include_directories(fuzzed_files PUBLIC ${PROJECT_SOURCE_DIR}/params/include)
target_compile_options(fuzzed_files PUBLIC -O1 -gline-tables-only -fsanitize=fuzzer-no-link ${sanitizers})
target_link_libraries(fuzzed_files PUBLIC ndrt_runtime ndrt_json_library ndrt_zip_library)

add_custom_target(fuzzers)
foreach(format mxnet npy npz safetensors index)
  add_executable(fuzz_${format})
  ndrt_sources(fuzz_${format} reader.cpp)
  target_compile_definitions(fuzz_${format} PRIVATE NDRT_FUZZED_FORMAT="${format}")
  target_link_libraries(fuzz_${format} PRIVATE fuzzed_files ndrt_runtime)
  target_link_options(fuzz_${format} PRIVATE -fsanitize=fuzzer ${sanitizers})
  add_dependencies(fuzzers fuzz_${format})
endforeach()

# A symbol is evaluated on placeholders, so this one needs the ops too.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/graph/symbol_json/*.cpp
     ${PROJECT_SOURCE_DIR}/graph/symbol_json/rewrites/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(spelling|to_symbol)\\.cpp$")
add_executable(fuzz_symbol)
ndrt_sources(fuzz_symbol symbol.cpp ${sources})
target_include_directories(fuzz_symbol PRIVATE ${PROJECT_SOURCE_DIR}/graph/include)
target_link_libraries(fuzz_symbol PRIVATE fuzzed_files ndrt_ops ndrt_runtime)
target_link_options(fuzz_symbol PRIVATE -fsanitize=fuzzer ${sanitizers})
add_dependencies(fuzzers fuzz_symbol)

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/decoding/language_model/*.cpp)
add_executable(fuzz_language_model)
ndrt_sources(fuzz_language_model language_model.cpp ${sources})
target_include_directories(fuzz_language_model PRIVATE ${PROJECT_SOURCE_DIR}/decoding/include)
target_link_libraries(fuzz_language_model PRIVATE fuzzed_files ndrt_runtime ndrt_zlib_library)
target_link_options(fuzz_language_model PRIVATE -fsanitize=fuzzer ${sanitizers})
add_dependencies(fuzzers fuzz_language_model)
