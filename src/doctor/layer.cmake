berth_layer(doctor
  SOURCES compare.cpp cuda.cpp diagnosis.cpp doctor.cpp host_checks.cpp host_facts.cpp
          misspelling.cpp node_report.cpp rendezvous.cpp settings.cpp survey.cpp
  USES launch
  LIBRARIES nlohmann_json::nlohmann_json Threads::Threads)
