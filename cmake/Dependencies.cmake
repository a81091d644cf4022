# Finds the libraries. It fetches the small ones if allowed, and names all that are still missing in one message.

include(FetchContent)

set(missing_packages "")

macro(ndrt_find cmake_package debian_package)
  find_package(${cmake_package} ${ARGN} QUIET)
  if(NOT ${cmake_package}_FOUND)
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

# Builds a few sources of a release into `target`. The release's own CMake files are not run, since they would add
# their tests and install rules to ours.
function(ndrt_fetch name target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "URL;SHA256;HEADERS" SOURCES)
  if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
  endif()
  message(STATUS "ndrt: ${name} is not installed, so ${arg_URL} is used")
  FetchContent_Declare(${name} URL ${arg_URL} URL_HASH SHA256=${arg_SHA256} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  list(TRANSFORM arg_SOURCES PREPEND ${${name}_SOURCE_DIR}/)
  add_library(ndrt_${name} STATIC ${arg_SOURCES})
  target_include_directories(ndrt_${name} SYSTEM PUBLIC ${${name}_SOURCE_DIR}/${arg_HEADERS})
  set_target_properties(ndrt_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(${target} INTERFACE ndrt_${name})
endfunction()

find_package(Threads REQUIRED)
ndrt_find(OpenMP libomp-dev COMPONENTS CXX)

add_library(ndrt_fmt_library INTERFACE)
find_package(fmt 8 QUIET)
if(fmt_FOUND)
  target_link_libraries(ndrt_fmt_library INTERFACE fmt::fmt)
elseif(NDRT_FETCH_DEPENDENCIES)
  ndrt_fetch(fmt ndrt_fmt_library URL https://github.com/fmtlib/fmt/archive/9.1.0.tar.gz
             SHA256 5dea48d1fcddc3ec571ce2058e13910a0d4a6bab4cc09a809d8b1dd1c88ae6f2
             HEADERS include SOURCES src/format.cc)
else()
  list(APPEND missing_packages libfmt-dev)
endif()

add_library(ndrt_highway_library INTERFACE)
if(NOT CMAKE_DISABLE_FIND_PACKAGE_hwy)
  find_path(HWY_INCLUDE_DIR hwy/highway.h)
  find_library(HWY_LIBRARY hwy)
endif()
if(HWY_INCLUDE_DIR AND HWY_LIBRARY)
  target_include_directories(ndrt_highway_library SYSTEM INTERFACE ${HWY_INCLUDE_DIR})
  target_link_libraries(ndrt_highway_library INTERFACE ${HWY_LIBRARY})
elseif(NDRT_FETCH_DEPENDENCIES)
  ndrt_fetch(highway ndrt_highway_library URL https://github.com/google/highway/archive/refs/tags/1.0.3.tar.gz
             SHA256 566fc77315878473d9a6bd815f7de78c73734acdcb745c3dde8579560ac5440e
             HEADERS . SOURCES hwy/per_target.cc hwy/targets.cc)
else()
  list(APPEND missing_packages libhwy-dev)
endif()

if(NDRT_BUILD_TESTS)
  ndrt_find(GTest "libgtest-dev libgmock-dev" CONFIG)
  if(GTest_FOUND AND NOT TARGET GTest::gmock)
    list(APPEND missing_packages libgmock-dev)
  endif()
endif()

if(missing_packages)
  list(JOIN missing_packages " " missing_packages)
  message(FATAL_ERROR "ndrt needs libraries that are not installed. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${missing_packages}\n"
                      "With -DNDRT_FETCH_DEPENDENCIES=ON, CMake downloads fmt and Highway itself.")
endif()
