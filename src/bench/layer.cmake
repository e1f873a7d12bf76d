berth_layer(bench
  SOURCES bench.cpp benchmark.cpp comparison.cpp dry_run.cpp metrics.cpp node_side.cpp nodes.cpp
          outcome.cpp pattern.cpp pattern_limits.cpp placeholders.cpp plot.cpp preflight.cpp
          progress.cpp report_data.cpp report_text.cpp results.cpp runner.cpp settings.cpp spec.cpp
          statistics.cpp trial.cpp variables.cpp versions.cpp
  USES launch score
  LIBRARIES nlohmann_json::nlohmann_json)
