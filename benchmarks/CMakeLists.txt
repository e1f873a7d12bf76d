add_executable(plan_time plan_time.cpp)
target_link_libraries(plan_time PRIVATE berth::berth)
