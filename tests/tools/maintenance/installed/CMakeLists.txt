cmake_minimum_required(VERSION 3.16)
project(outside LANGUAGES CXX)

find_package(croton 99 QUIET)
if(croton_FOUND)
  message(FATAL_ERROR "Croton claims a version that it does not have")
endif()
find_package(croton ${WANTED_VERSION} REQUIRED)

add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE croton::croton)
