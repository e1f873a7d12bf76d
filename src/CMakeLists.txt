berth_layer(base
  SOURCES environment.cpp fd.cpp files.cpp id_set.cpp json_input.cpp local_socket.cpp log.cpp
          text.cpp values.cpp
  LIBRARIES spdlog::spdlog_header_only)
target_include_directories(berth_base PUBLIC "${PROJECT_SOURCE_DIR}/include")
target_link_libraries(berth_base PUBLIC fmt::fmt)
set_source_files_properties(base/log.cpp PROPERTIES COMPILE_DEFINITIONS FMT_HEADER_ONLY)
set_source_files_properties(base/log.cpp pmi/pmix_server.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(berth_base PUBLIC BERTH_VERSION="${PROJECT_VERSION}")

berth_layer(machine
  SOURCES cgroup.cpp core_index.cpp device_list.cpp gpu_drivers.cpp gpu_types.cpp hwloc_cpus.cpp
          hwloc_devices.cpp hwloc_topology.cpp machine.cpp nccl_topology.cpp pci.cpp probe.cpp
          saved_facts.cpp sysfs_devices.cpp topology_file.cpp visibility.cpp xml.cpp
  USES base
  LIBRARIES system::hwloc Boost::headers nlohmann_json::nlohmann_json)

berth_layer(placement
  SOURCES allowance.cpp claim.cpp cores.cpp gpu_choice.cpp map_check.cpp memory.cpp nics.cpp
          packing.cpp place.cpp shares.cpp split.cpp
  USES machine)

berth_layer(binding
  SOURCES bind.cpp inspect.cpp live_ranks.cpp process.cpp rebind.cpp
  USES placement)

berth_layer(job
  SOURCES config.cpp exchange.cpp host_list.cpp hosts.cpp map_file.cpp node_plan.cpp options.cpp
          ports.cpp program.cpp rank_environment.cpp slurm.cpp slurm_step.cpp task.cpp
          task_plan.cpp yaml_file.cpp yaml_text.cpp yaml_value.cpp
  USES binding
  LIBRARIES system::yaml)

berth_layer(report
  SOURCES cluster.cpp emit.cpp json.cpp layout.cpp outcome.cpp plan_text.cpp ps.cpp svg.cpp
          table.cpp topo_text.cpp
  USES job
  LIBRARIES nlohmann_json::nlohmann_json)

berth_layer(pmi
  SOURCES elf.cpp linkage.cpp router.cpp wire.cpp wire_server.cpp
  USES base)
target_compile_definitions(berth_pmi PRIVATE
  BERTH_LIBRARY_ARCHITECTURE="${CMAKE_LIBRARY_ARCHITECTURE}")
if(pmix_FOUND)
  # Only its header is needed here: the library is loaded when a job uses it.
  target_sources(berth_pmi PRIVATE pmi/pmix_listener.cpp pmi/pmix_server.cpp)
  target_include_directories(berth_pmi SYSTEM PRIVATE "${PMIX_INCLUDE_DIR}")
  target_compile_definitions(berth_pmi PRIVATE BERTH_PMIX_LIBRARY="${pmix_path}")
  target_link_libraries(berth_pmi PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(berth_pmi PRIVATE pmi/pmix_absent.cpp)
endif()

berth_layer(lease
  SOURCES client.cpp inventory.cpp status_report.cpp tenancy.cpp
  USES report)
target_link_libraries(berth_lease PUBLIC nlohmann_json::nlohmann_json)

berth_layer(launch
  SOURCES address.cpp agent.cpp agents.cpp attempt.cpp capture.cpp console.cpp frames.cpp head.cpp
          input_relay.cpp job_space.cpp keeper.cpp lease_broker.cpp link.cpp mixer.cpp
          mpi_watch.cpp node_job.cpp node_launch.cpp oom.cpp outlet.cpp plan_round.cpp
          pmi_choice.cpp pmi_service.cpp poller.cpp rank_logs.cpp ranks.cpp roster.cpp route.cpp
          setup.cpp shutdown.cpp signals.cpp spawn.cpp stream.cpp sweep.cpp task_lines.cpp
          time_limits.cpp uplink.cpp
  USES lease pmi
  LIBRARIES Boost::headers Threads::Threads)

berth_layer(daemon
  SOURCES adoption.cpp authority.cpp confinement.cpp daemon.cpp daemon_config.cpp drift.cpp
          gpu_use.cpp holders.cpp ledger.cpp page_cache.cpp request.cpp server.cpp service.cpp
          state_file.cpp textfile.cpp
  USES launch)

berth_layer(score
  SOURCES mlperf_log.cpp rules.cpp run_log.cpp score.cpp score_report.cpp
  USES report
  LIBRARIES nlohmann_json::nlohmann_json)

berth_layer(doctor
  SOURCES codes.cpp compare.cpp cuda.cpp diagnosis.cpp doctor.cpp host_checks.cpp host_facts.cpp
          misspelling.cpp node_report.cpp rendezvous.cpp settings.cpp survey.cpp
  USES launch
  LIBRARIES nlohmann_json::nlohmann_json Threads::Threads)

berth_layer(bench
  SOURCES bench.cpp benchmark.cpp comparison.cpp dry_run.cpp metrics.cpp node_side.cpp nodes.cpp
          outcome.cpp pattern.cpp pattern_limits.cpp placeholders.cpp plot.cpp preflight.cpp
          progress.cpp report_data.cpp report_text.cpp results.cpp runner.cpp secrets.cpp
          settings.cpp spec.cpp spec_metrics.cpp spec_values.cpp statistics.cpp trial.cpp
          variables.cpp versions.cpp
  USES launch score
  LIBRARIES nlohmann_json::nlohmann_json)

berth_layer(cli
  SOURCES arguments.cpp bench.cpp bind_launch.cpp bind_sh.cpp bind_sh_table.cpp
          daemon_commands.cpp doctor.cpp exec.cpp help.cpp make_job.cpp mpirun.cpp
          mpirun_layout.cpp mpirun_mca.cpp operand.cpp plan.cpp preview.cpp print.cpp ps.cpp
          run.cpp score.cpp topo.cpp torchrun.cpp
  USES launch daemon score doctor bench)

add_executable(berth cli/main.cpp)
target_link_libraries(berth PRIVATE berth_cli)
add_executable(berthd cli/berthd.cpp)
target_link_libraries(berthd PRIVATE berth_cli)
set_target_properties(berth berthd PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_library(berth_library SHARED api/berth.cpp)
add_library(berth::berth ALIAS berth_library)
target_link_libraries(berth_library PRIVATE berth_report)
target_compile_features(berth_library INTERFACE cxx_std_17)
target_include_directories(berth_library INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
set_target_properties(berth_library PROPERTIES
  OUTPUT_NAME berth EXPORT_NAME berth VERSION ${PROJECT_VERSION} SOVERSION 0)
