file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ndrt_add_layer(ndrt_graph ${sources})
target_link_libraries(ndrt_graph PUBLIC ndrt_params PRIVATE ndrt_json_library)
# These run once for each set of shapes, or only call ops, so their size counts for more than their speed.
file(GLOB seldom_run CONFIGURE_DEPENDS passes/*.cpp model/source.cpp model/variables.cpp
     symbol_json/*.cpp symbol_json/*/*.cpp)
set_source_files_properties(${seldom_run} PROPERTIES COMPILE_OPTIONS -Os)
