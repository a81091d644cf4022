ndrt_add_layer(ndrt_params
  src/file_io.cpp
  src/files.cpp
  src/initializer.cpp
  src/list_reader.cpp
  src/list_writer.cpp
  src/parameter.cpp
  src/parameter_dict.cpp
  src/parameter_files.cpp
  src/parameter_text.cpp)
target_link_libraries(ndrt_params PUBLIC ndrt_ops)
