# Finds the libraries, and names all that are missing in one message.

set(missing_packages "")

macro(ndrt_find cmake_package debian_package)
  find_package(${cmake_package} ${ARGN} QUIET)
  if(NOT ${cmake_package}_FOUND)
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

find_package(Threads REQUIRED)
ndrt_find(OpenMP libomp-dev COMPONENTS CXX)
ndrt_find(fmt libfmt-dev 8)
find_path(HWY_INCLUDE_DIR hwy/highway.h)
find_library(HWY_LIBRARY hwy)
if(NOT HWY_INCLUDE_DIR OR NOT HWY_LIBRARY)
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
                      "  sudo apt-get install ${missing_packages}\n")
endif()
