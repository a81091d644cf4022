add_library(ndrt_predict SHARED)
add_library(ndrt::predict ALIAS ndrt_predict)
ndrt_sources(ndrt_predict src/c_predict_api.cpp src/predictor.cpp)
target_include_directories(ndrt_predict PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(ndrt_predict PRIVATE ndrt::ndrt ndrt_fmt_library)
set_target_properties(ndrt_predict PROPERTIES OUTPUT_NAME mxnet EXPORT_NAME predict CXX_VISIBILITY_PRESET hidden
                                              VISIBILITY_INLINES_HIDDEN ON INSTALL_RPATH "$ORIGIN")

if(NDRT_INSTALL)
  install(TARGETS ndrt_predict EXPORT ndrt LIBRARY INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/mxnet TYPE INCLUDE)
  # The name that MXNet's build for inference alone has.
  file(CREATE_LINK libmxnet.so ${CMAKE_CURRENT_BINARY_DIR}/libmxnet_predict.so SYMBOLIC)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/libmxnet_predict.so TYPE LIB)
endif()
