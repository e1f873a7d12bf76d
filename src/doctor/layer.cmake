berth_layer(doctor
  SOURCES doctor.cpp
  USES launch
  LIBRARIES nlohmann_json::nlohmann_json)
