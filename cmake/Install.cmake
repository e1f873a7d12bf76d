include(CMakePackageConfigHelpers)

# The tarball has only the default component, which works wherever it is put.
install(TARGETS berth berthd)
install(DIRECTORY configs examples DESTINATION "${CMAKE_INSTALL_DATADIR}/berth"
        USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES README.md CHANGELOG.md TYPE DOC)
# The manual's links expect these beside it, as they are in the sources.
file(RELATIVE_PATH to_data "${CMAKE_INSTALL_FULL_DOCDIR}" "${CMAKE_INSTALL_FULL_DATADIR}/berth")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/doc-links")
foreach(folder configs examples)
  file(CREATE_LINK "${to_data}/${folder}" "${PROJECT_BINARY_DIR}/doc-links/${folder}" SYMBOLIC)
endforeach()
install(DIRECTORY "${PROJECT_BINARY_DIR}/doc-links/" TYPE DOC)

# The module finds berth from where it lies, in the build tree and in an installation.
configure_file(python/bind_launch.py python/bind_launch.py COPYONLY)
install(FILES python/bind_launch.py DESTINATION "${CMAKE_INSTALL_DATADIR}/berth/python")

set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/berth")
install(TARGETS berth_library EXPORT berth COMPONENT library)
install(DIRECTORY include/berth TYPE INCLUDE COMPONENT library)
install(EXPORT berth NAMESPACE berth:: FILE berthConfig.cmake DESTINATION "${package_directory}"
        COMPONENT library)
write_basic_package_version_file(berthConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/berthConfigVersion.cmake" DESTINATION "${package_directory}"
        COMPONENT library)

configure_file(cmake/InstallUnits.cmake.in InstallUnits.cmake @ONLY)
install(SCRIPT "${PROJECT_BINARY_DIR}/InstallUnits.cmake" COMPONENT units)
