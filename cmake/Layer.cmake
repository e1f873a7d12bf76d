# berth_layer(NAME SOURCES ... [USES layer...] [LIBRARIES target...])
#
# Makes the static library berth_NAME from one folder under src/. A layer's include path holds a
# link to its own folder and nothing else, so a header of a layer that it does not USE is not found.
function(berth_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES;LIBRARIES")
  set(view "${PROJECT_BINARY_DIR}/layers/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${name}" "${view}/${name}" SYMBOLIC)

  list(TRANSFORM layer_SOURCES PREPEND "${name}/")
  list(TRANSFORM layer_USES PREPEND berth_)
  add_library(berth_${name} STATIC ${layer_SOURCES})
  target_include_directories(berth_${name} PUBLIC "${view}")
  target_link_libraries(berth_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
endfunction()
