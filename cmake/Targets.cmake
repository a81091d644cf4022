# What all of ndrt's own targets have in common.

find_program(NDRT_CCACHE ccache)
foreach(language CXX CUDA)
  if(NDRT_CCACHE AND NOT DEFINED CMAKE_${language}_COMPILER_LAUNCHER)
    set(CMAKE_${language}_COMPILER_LAUNCHER ${NDRT_CCACHE})
  endif()
endforeach()

set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NDRT_SANITIZE)
  set(sanitize -fsanitize=${NDRT_SANITIZE} -fno-sanitize-recover=all -O1 -g1 -fno-omit-frame-pointer)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${sanitize}>")
  add_link_options(-fsanitize=${NDRT_SANITIZE})
endif()

# Adds sources and warnings to a target. Sources after CUDA are left out of a build without it.
function(ndrt_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" CUDA)
  target_sources(${target} PRIVATE ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PRIVATE NDRT_WITH_CUDA=$<BOOL:${NDRT_CUDA}>)
  # GCC 12 sees overlaps in std::string's own code.
  set(cxx_flags -Wall -Wextra -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  set(c_flags -Wall -Wextra -Wpedantic)
  set(cuda_flags -std=c++20 --expt-relaxed-constexpr -Xfatbin=-compress-all)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND cuda_flags --compress-mode=size)
  endif()
  if(NDRT_WERROR)
    list(APPEND c_flags -Werror)
    list(APPEND cxx_flags -Werror)
    list(APPEND cuda_flags --Werror=all-warnings)
  endif()
  target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:C>:${c_flags}>"
                                           "$<$<COMPILE_LANGUAGE:CXX>:${cxx_flags}>"
                                           "$<$<COMPILE_LANGUAGE:CUDA>:${cuda_flags}>")
  if(NDRT_CUDA AND arg_CUDA)
    target_sources(${target} PRIVATE ${arg_CUDA})
    target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  endif()
endfunction()

# One layer of the library: the current folder, as objects.
function(ndrt_add_layer target)
  add_library(${target} OBJECT)
  ndrt_sources(${target} ${ARGN})
  target_include_directories(${target} PUBLIC include)
  target_link_libraries(${target} PUBLIC ndrt_fmt_library)
  # Without the first two, the compiler does not vectorise formulas that select or take a root.
  target_compile_options(${target} PRIVATE
                         $<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno -fno-trapping-math -fopenmp-simd -fno-semantic-interposition>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON
                                             CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
endfunction()

# A program that uses the library as its users do.
function(ndrt_add_program target)
  add_executable(${target})
  ndrt_sources(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE ndrt::ndrt)
endfunction()
