# The man pages and the shells' completion, which are made from the programs' own help.
find_package(Python3 3.6 COMPONENTS Interpreter)
if(NOT Python3_FOUND OR CMAKE_CROSSCOMPILING)
  message(STATUS "No man pages or completion: making them takes Python, and a berth that runs here")
  return()
endif()

set(manual "${PROJECT_BINARY_DIR}/manual")
file(GLOB manual_sources CONFIGURE_DEPENDS packaging/manual/*.* configs/berth*.yaml)
add_custom_command(OUTPUT "${manual}/man/man1/berth.1"
  COMMAND Python3::Interpreter -B "${PROJECT_SOURCE_DIR}/packaging/manual/generate.py"
          $<TARGET_FILE_DIR:berth> "${manual}"
  DEPENDS berth berthd ${manual_sources}
  COMMENT "Making the man pages and the completion")
add_custom_target(manual ALL DEPENDS "${manual}/man/man1/berth.1")

install(DIRECTORY "${manual}/man/" TYPE MAN)
install(DIRECTORY "${manual}/bash/" DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
install(DIRECTORY "${manual}/zsh/" DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/site-functions")
