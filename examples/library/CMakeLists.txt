cmake_minimum_required(VERSION 3.20)
project(bind_myself LANGUAGES CXX)

find_package(berth REQUIRED)
add_executable(bind_myself bind_myself.cpp)
target_link_libraries(bind_myself PRIVATE berth::berth)
