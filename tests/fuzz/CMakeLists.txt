# The unit tests replay the seeds through these, and scripts/fuzz links them with libFuzzer.
add_library(fuzz_targets OBJECT
  base_targets.cpp bench_targets.cpp fuzz.cpp host_targets.cpp machine_targets.cpp
  setting_targets.cpp stream_targets.cpp)
target_include_directories(fuzz_targets PUBLIC .. "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(fuzz_targets PUBLIC berth_bench berth_daemon system::pugixml)
target_compile_definitions(fuzz_targets INTERFACE
  BERTH_FUZZ_SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")

option(BERTH_FUZZ "Link the fuzz targets with libFuzzer; see scripts/fuzz" OFF)
if(BERTH_FUZZ)
  add_executable(fuzz libfuzzer.cpp)
  target_link_libraries(fuzz PRIVATE fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()
