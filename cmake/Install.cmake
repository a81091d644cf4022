# The library, its headers, and the files by which CMake and pkg-config find them. The whole tree can be moved.

if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# A wheel has no symbolic links, so the one for the linker would be a second copy.
if(SKBUILD)
  set(namelink NAMELINK_SKIP)
endif()
install(TARGETS ndrt EXPORT ndrt LIBRARY ${namelink} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(folder IN LISTS ndrt_include_folders)
  install(DIRECTORY ${folder}/ndrt TYPE INCLUDE)
endforeach()
# gdb loads the script that has a library's name.
install(FILES tools/gdb_printers.py DESTINATION ${CMAKE_INSTALL_LIBDIR} RENAME libndrt.so.${PROJECT_VERSION_MAJOR}-gdb.py)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ndrt)
install(EXPORT ndrt NAMESPACE ndrt:: FILE ndrt-config.cmake DESTINATION ${config_folder})
write_basic_package_version_file(ndrt-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/ndrt-config-version.cmake DESTINATION ${config_folder})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(GENERATE OUTPUT ndrt.pc CONTENT "libdir=\${pcfiledir}/..
includedir=\${libdir}/${headers_from_libraries}

Name: ndrt
Description: A small NDArray and parameter runtime
Version: ${PROJECT_VERSION}
Cflags: -I\${includedir}
Libs: -L\${libdir} $<IF:$<BOOL:${SKBUILD}>,-l:$<TARGET_SONAME_FILE_NAME:ndrt>,-lndrt>
")
install(FILES ${PROJECT_BINARY_DIR}/ndrt.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
