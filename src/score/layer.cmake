berth_layer(score
  SOURCES mlperf_log.cpp rules.cpp run_log.cpp score.cpp score_report.cpp
  USES report
  LIBRARIES nlohmann_json::nlohmann_json)
