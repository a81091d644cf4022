cmake_minimum_required(VERSION 3.22)
project(hello CXX)

find_package(ndrt REQUIRED)
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE ndrt::ndrt)
