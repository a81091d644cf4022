find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET)
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package needs nanobind:\n  ${Python_EXECUTABLE} -m pip install nanobind\n")
endif()

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN ndrt)
file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
ndrt_sources(_core ${sources})
target_link_libraries(_core PRIVATE ndrt::ndrt)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION .)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  # The others are where pip puts the cuBLAS of CUDA 13 and of 12.
  set_target_properties(ndrt PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../../nvidia/cu13/lib;$ORIGIN/../../nvidia/cublas/lib")
  include(${PROJECT_SOURCE_DIR}/cmake/Bundle.cmake)
  return()
endif()

# So that the C++ tests find pip's cuDNN too.
set_property(TARGET ndrt APPEND PROPERTY BUILD_RPATH ${Python_SITEARCH}/nvidia/cudnn/lib)

# The package as the tests import it: the extension, and links to the Python source.
set(package ${PROJECT_BINARY_DIR}/python/ndrt)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ndrt ndrt/*)
list(REMOVE_ITEM entries __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ndrt/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
