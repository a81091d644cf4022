file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ndrt_add_layer(ndrt_graph ${sources})
target_link_libraries(ndrt_graph PUBLIC ndrt_params PRIVATE ndrt_json_library)
# These only call ops, so their size counts for more than their speed.
file(GLOB spellings CONFIGURE_DEPENDS symbol_json/*/*.cpp symbol_json/spelling.cpp symbol_json/to_symbol.cpp)
set_source_files_properties(${spellings} PROPERTIES COMPILE_OPTIONS -Os)
