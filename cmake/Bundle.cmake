# For a wheel that goes to other machines: the two libraries that must keep their names. auditwheel adds the rest.
# OpenBLAS is opened by name, and a process should have one libgomp, or two pools of threads spin against each other.

option(NDRT_BUNDLE "Put OpenBLAS and the OpenMP runtime in the wheel" OFF)
if(NOT NDRT_BUNDLE)
  return()
endif()

foreach(name libgomp.so.1 libopenblas.so.0)
  find_library(NDRT_${name} ${name} PATH_SUFFIXES openblas-pthread REQUIRED)
  file(REAL_PATH ${NDRT_${name}} library)
  install(PROGRAMS ${library} DESTINATION lib RENAME ${name})
endforeach()

# libgomp's also covers the Fortran runtime that OpenBLAS brings.
foreach(package libbz2-1.0 libcli11-dev libfmt-dev libgomp1 libhwy-dev libopenblas0-pthread libpcre2-dev libssl3
                libzip-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION licenses RENAME ${package}.txt OPTIONAL)
endforeach()
file(GLOB nanobind_license ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
install(FILES ${nanobind_license} DESTINATION licenses RENAME nanobind.txt)
