berth_layer(bench
  SOURCES bench.cpp
  USES launch score
  LIBRARIES nlohmann_json::nlohmann_json)
