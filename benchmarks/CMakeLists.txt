add_executable(plan_time plan_time.cpp)
target_link_libraries(plan_time PRIVATE berth::berth)
add_executable(probe_only probe_only.cpp)
berth_on_layer(probe_only machine system::hwloc)
