# Finds the libraries. It fetches the small ones if allowed, and names all that are still missing in one message.

include(FetchContent)

set(missing_packages "")

# One that is found outside the system's folders, such as a conda's, must be found there again once we are installed.
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

macro(ndrt_find cmake_package debian_package)
  find_package(${cmake_package} ${ARGN} QUIET)
  if(NOT ${cmake_package}_FOUND)
    list(APPEND missing_packages ${debian_package})
  endif()
endmacro()

# Unpacks a release, and sets NAME_SOURCE_DIR. Its own CMake files are not run, since they would add their tests and
# install rules to ours.
macro(ndrt_download name url sha256)
  if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
  endif()
  message(STATUS "ndrt: ${name} is missing or too old, so ${url} is used")
  FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
endmacro()

# Adds the headers of a release to `target`, and builds a few of its sources, if any are named.
function(ndrt_fetch name target)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "URL;SHA256;HEADERS" SOURCES)
  ndrt_download(${name} ${arg_URL} ${arg_SHA256})
  if(NOT arg_SOURCES)
    target_include_directories(${target} SYSTEM INTERFACE ${${name}_SOURCE_DIR}/${arg_HEADERS})
    return()
  endif()
  list(TRANSFORM arg_SOURCES PREPEND ${${name}_SOURCE_DIR}/)
  add_library(ndrt_${name} STATIC ${arg_SOURCES})
  target_include_directories(ndrt_${name} SYSTEM PUBLIC ${${name}_SOURCE_DIR}/${arg_HEADERS})
  set_target_properties(ndrt_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(${target} INTERFACE ndrt_${name})
endfunction()

# libzip configures its own headers, so its CMake files are run after all, with everything optional turned off.
function(ndrt_fetch_libzip target)
  ndrt_download(libzip https://github.com/nih-at/libzip/releases/download/v1.11.3/libzip-1.11.3.tar.xz
                9509d878ba788271c8b5abca9cfde1720f075335686237b7e9a9e7210fe67c1b)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  foreach(option BUILD_DOC BUILD_EXAMPLES BUILD_OSSFUZZ BUILD_REGRESS BUILD_SHARED_LIBS BUILD_TOOLS LIBZIP_DO_INSTALL
                 ENABLE_BZIP2 ENABLE_GNUTLS ENABLE_LZMA ENABLE_MBEDTLS ENABLE_OPENSSL ENABLE_ZSTD)
    set(${option} OFF)
  endforeach()
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  add_subdirectory(${libzip_SOURCE_DIR} ${libzip_BINARY_DIR} EXCLUDE_FROM_ALL)
  target_link_libraries(${target} INTERFACE zip)
endfunction()

# As PCRE2's NON-AUTOTOOLS-BUILD describes: the ready-made headers, and its 8-bit library without the JIT.
function(ndrt_fetch_pcre2 target)
  ndrt_download(pcre2 https://github.com/PCRE2Project/pcre2/releases/download/pcre2-10.42/pcre2-10.42.tar.gz
                c33b418e3b936ee3153de2c61cc638e7e4fe3156022a5c77d0711bcbb9d64f1f)
  foreach(file config.h.generic pcre2.h.generic pcre2_chartables.c.dist)
    cmake_path(GET file STEM LAST_ONLY name)
    configure_file(${pcre2_SOURCE_DIR}/src/${file} ${pcre2_BINARY_DIR}/${name} COPYONLY)
  endforeach()
  file(GLOB sources ${pcre2_SOURCE_DIR}/src/pcre2_*.c)
  list(FILTER sources EXCLUDE REGEX "_(dftables|fuzzsupport|jit_match|jit_misc|jit_test|printint|ucptables)\\.c$")
  add_library(ndrt_pcre2 STATIC ${sources} ${pcre2_BINARY_DIR}/pcre2_chartables.c)
  target_include_directories(ndrt_pcre2 SYSTEM PUBLIC ${pcre2_BINARY_DIR} PRIVATE ${pcre2_SOURCE_DIR}/src)
  target_compile_definitions(ndrt_pcre2 PRIVATE HAVE_CONFIG_H HAVE_MEMMOVE PCRE2_CODE_UNIT_WIDTH=8 SUPPORT_UNICODE)
  set_target_properties(ndrt_pcre2 PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_link_libraries(${target} INTERFACE ndrt_pcre2)
endfunction()

find_package(Threads REQUIRED)
ndrt_find(OpenMP libomp-dev COMPONENTS CXX)

add_library(ndrt_fmt_library INTERFACE)
find_package(fmt 9 QUIET)
if(fmt_FOUND)
  target_link_libraries(ndrt_fmt_library INTERFACE fmt::fmt)
elseif(NDRT_FETCH_DEPENDENCIES OR fmt_CONSIDERED_VERSIONS)
  # If the system's is too old, there is no package to ask for.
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

add_library(ndrt_json_library INTERFACE)
find_package(nlohmann_json 3.10 QUIET)
if(nlohmann_json_FOUND)
  target_link_libraries(ndrt_json_library INTERFACE nlohmann_json::nlohmann_json)
elseif(NDRT_FETCH_DEPENDENCIES)
  ndrt_fetch(json ndrt_json_library URL https://github.com/nlohmann/json/archive/refs/tags/v3.11.3.tar.gz
             SHA256 0d8ef5af7f9794e3263480193c491549b2ba6cc74bb018906202ada498a79406 HEADERS include)
else()
  list(APPEND missing_packages nlohmann-json3-dev)
endif()

add_library(ndrt_zlib_library INTERFACE)
find_package(ZLIB QUIET)
if(ZLIB_FOUND)
  target_link_libraries(ndrt_zlib_library INTERFACE ZLIB::ZLIB)
elseif(NDRT_FETCH_DEPENDENCIES)
  ndrt_fetch(zlib ndrt_zlib_library URL https://github.com/madler/zlib/releases/download/v1.3.1/zlib-1.3.1.tar.gz
             SHA256 9a93b2b7dfdac77ceba5a558a580e74667dd6fede4585b91eefb60f03b72df23
             HEADERS . SOURCES adler32.c crc32.c deflate.c inffast.c inflate.c inftrees.c trees.c zutil.c)
  # These satisfy libzip's own search.
  add_library(ZLIB::ZLIB ALIAS ndrt_zlib)
  FetchContent_GetProperties(zlib SOURCE_DIR ZLIB_INCLUDE_DIR)
  set(ZLIB_LIBRARY ndrt_zlib)
  set(CMAKE_DISABLE_FIND_PACKAGE_ZLIB OFF)
else()
  list(APPEND missing_packages zlib1g-dev)
endif()

# Not by its CMake config, which on Debian stops the build unless libzip's tools are installed too.
add_library(ndrt_zip_library INTERFACE)
if(NOT CMAKE_DISABLE_FIND_PACKAGE_libzip)
  find_path(ZIP_INCLUDE_DIR zip.h)
  find_library(ZIP_LIBRARY zip)
endif()
if(ZIP_INCLUDE_DIR AND ZIP_LIBRARY)
  target_include_directories(ndrt_zip_library SYSTEM INTERFACE ${ZIP_INCLUDE_DIR})
  target_link_libraries(ndrt_zip_library INTERFACE ${ZIP_LIBRARY})
elseif(NDRT_FETCH_DEPENDENCIES)
  ndrt_fetch_libzip(ndrt_zip_library)
else()
  list(APPEND missing_packages libzip-dev)
endif()

add_library(ndrt_pcre2_library INTERFACE)
if(NOT CMAKE_DISABLE_FIND_PACKAGE_PCRE2)
  find_path(PCRE2_INCLUDE_DIR pcre2.h)
  find_library(PCRE2_LIBRARY pcre2-8)
endif()
if(PCRE2_INCLUDE_DIR AND PCRE2_LIBRARY)
  target_include_directories(ndrt_pcre2_library SYSTEM INTERFACE ${PCRE2_INCLUDE_DIR})
  target_link_libraries(ndrt_pcre2_library INTERFACE ${PCRE2_LIBRARY})
elseif(NDRT_FETCH_DEPENDENCIES)
  ndrt_fetch_pcre2(ndrt_pcre2_library)
else()
  list(APPEND missing_packages libpcre2-dev)
endif()

if(NDRT_BUILD_CLI)
  add_library(ndrt_cli11_library INTERFACE)
  find_package(CLI11 2.1 QUIET)
  if(CLI11_FOUND)
    target_link_libraries(ndrt_cli11_library INTERFACE CLI11::CLI11)
  elseif(NDRT_FETCH_DEPENDENCIES)
    ndrt_fetch(cli11 ndrt_cli11_library URL https://github.com/CLIUtils/CLI11/archive/refs/tags/v2.4.2.tar.gz
               SHA256 f2d893a65c3b1324c50d4e682c0cdc021dd0477ae2c048544f39eed6654b699a HEADERS include)
  else()
    list(APPEND missing_packages libcli11-dev)
  endif()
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
                      "With -DNDRT_FETCH_DEPENDENCIES=ON, CMake downloads the small ones itself.")
endif()
