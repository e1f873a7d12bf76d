add_executable(plan_time plan_time.cpp)
target_link_libraries(plan_time PRIVATE berth::berth)
add_executable(probe_only probe_only.cpp)
target_link_libraries(probe_only PRIVATE berth_machine system::hwloc)
