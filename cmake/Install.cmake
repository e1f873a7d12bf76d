include(CMakePackageConfigHelpers)

set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/berth")
install(TARGETS berth berthd)
install(TARGETS berth_library EXPORT berth)
install(DIRECTORY include/berth TYPE INCLUDE)
install(EXPORT berth NAMESPACE berth:: FILE berthConfig.cmake DESTINATION "${package_directory}")
write_basic_package_version_file(berthConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/berthConfigVersion.cmake" DESTINATION "${package_directory}")

# The module finds berth from where it lies, in the build tree and in an installation.
configure_file(python/bind_launch.py python/bind_launch.py COPYONLY)
install(FILES python/bind_launch.py DESTINATION "${CMAKE_INSTALL_DATADIR}/berth/python")

install(FILES systemd/berthd.service systemd/berthd.socket DESTINATION lib/systemd/system)
install(FILES systemd/berth-job@.service DESTINATION lib/systemd/user)
install(DIRECTORY configs examples DESTINATION "${CMAKE_INSTALL_DATADIR}/berth")
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES README.md TYPE DOC)
