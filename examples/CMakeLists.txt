foreach(example quickstart tour ctc_from_file)
  ndrt_add_program(${example} ${example}.cpp)
endforeach()
add_subdirectory(custom_op)
