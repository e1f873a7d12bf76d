berth_layer(score
  SOURCES score.cpp
  USES report
  LIBRARIES nlohmann_json::nlohmann_json)
