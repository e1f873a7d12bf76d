# CPack runs this between installing into a folder and packing that up.
set(options WORKING_DIRECTORY "${CPACK_TEMPORARY_DIRECTORY}" COMMAND_ERROR_IS_FATAL ANY)
if(CPACK_GENERATOR STREQUAL "DEB")
  execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/stage-deb" "${CPACK_PACKAGE_VERSION}"
                          "${CPACK_DEBIAN_PACKAGE_MAINTAINER}" ${CPACK_BERTH_LINKED_IN} ${options})
else()
  execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/stage-tarball" "${CPACK_BERTH_PMIX}"
                          ${CPACK_BERTH_LINKED_IN} ${options})
endif()
