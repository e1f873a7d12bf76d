berth_layer(base
  LIBRARIES spdlog::spdlog_header_only)
target_include_directories(berth_base PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(berth_base PUBLIC fmt::fmt)
set_source_files_properties(base/log.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
set_source_files_properties(base/log.cpp os/helper.cpp pmi/pmix_server.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(berth_base PUBLIC BERTH_VERSION="${PROJECT_VERSION}")

berth_layer(os
  USES base
  LIBRARIES Boost::headers Threads::Threads)

berth_layer(machine
  EXCEPT no_udev.cpp
  USES base
  LIBRARIES system::hwloc system::pugixml nlohmann_json::nlohmann_json)

berth_layer(placement
  USES machine)

berth_layer(binding
  USES placement os
  LIBRARIES system::numa)

berth_layer(job
  USES binding)

berth_layer(scheduler
  USES job)

berth_layer(config
  USES job
  LIBRARIES system::yaml nlohmann_json::nlohmann_json)

berth_layer(report
  USES job
  LIBRARIES nlohmann_json::nlohmann_json)

berth_layer(pmi
  EXCEPT pmix_absent.cpp pmix_server.cpp
  USES base)
target_compile_definitions(berth_pmi PRIVATE
  BERTH_LIBRARY_ARCHITECTURE="${CMAKE_LIBRARY_ARCHITECTURE}")
if(pmix_FOUND)
  # Only its header is needed here: the library is loaded when a job uses it.
  target_sources(berth_pmi PRIVATE pmi/pmix_server.cpp)
  target_include_directories(berth_pmi SYSTEM PRIVATE "${PMIX_INCLUDE_DIR}")
  target_compile_definitions(berth_pmi PRIVATE BERTH_PMIX_LIBRARY="${pmix_path}")
  target_link_libraries(berth_pmi PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(berth_pmi PRIVATE pmi/pmix_absent.cpp)
endif()

berth_layer(lease
  USES report)
target_link_libraries(berth_lease PUBLIC nlohmann_json::nlohmann_json)

berth_layer(wire
  USES report pmi
  LIBRARIES Boost::headers)

berth_layer(agent
  USES wire lease scheduler
  LIBRARIES Threads::Threads)

berth_layer(transport
  USES agent)

berth_layer(output
  USES agent)

berth_layer(head
  USES transport output)

berth_layer(daemon
  EXCEPT daemon.cpp service.cpp
  USES agent config)

berth_layer(score
  USES report
  LIBRARIES nlohmann_json::nlohmann_json)

berth_layer(doctor
  USES head config
  LIBRARIES nlohmann_json::nlohmann_json Threads::Threads)

berth_layer(bench
  USES head config score
  LIBRARIES system::re2 nlohmann_json::nlohmann_json)

berth_layer(cli
  EXCEPT berthd.cpp main.cpp
  USES head daemon score doctor bench)

add_executable(berth cli/main.cpp)
target_link_libraries(berth PRIVATE berth_cli)
add_executable(berthd cli/berthd.cpp daemon/daemon.cpp daemon/service.cpp)
target_link_libraries(berthd PRIVATE berth_cli PkgConfig::systemd)
set_target_properties(berth berthd PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_library(berth_library SHARED api/berth.cpp)
add_library(berth::berth ALIAS berth_library)
target_link_libraries(berth_library PRIVATE berth_report berth_config)
target_compile_features(berth_library INTERFACE cxx_std_17)
target_include_directories(berth_library INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
set_target_properties(berth_library PROPERTIES
  OUTPUT_NAME berth EXPORT_NAME berth VERSION ${PROJECT_VERSION} SOVERSION 0)
