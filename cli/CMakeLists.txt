file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
ndrt_add_program(ndrt_cli ${sources})
target_link_libraries(ndrt_cli PRIVATE ndrt_cli11_library ndrt_fmt_library ndrt_json_library)
set_target_properties(ndrt_cli PROPERTIES OUTPUT_NAME ndrt)
# CLI11 takes twice as long to compile at -O3.
set_source_files_properties(src/main.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)

if(NDRT_INSTALL)
  file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(ndrt_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries}")
  install(TARGETS ndrt_cli)
endif()
