# CPack reads this once for each kind of package.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  set(CPACK_INSTALL_CMAKE_PROJECTS "${CPACK_BERTH_BUILD};berth;Unspecified;/")
  return()
endif()

# The maintainer is whoever builds it, named as for Debian's own tools.
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "Local build <root@localhost>")
if(DEFINED ENV{DEBFULLNAME} AND DEFINED ENV{DEBEMAIL})
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "$ENV{DEBFULLNAME} <$ENV{DEBEMAIL}>")
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"berth starts each rank of a training or HPC job on the cores and the memory
next to its GPU: on one machine, over ssh, or under Slurm. It serves PMI and
PMIx to MPI programs, and leaves no process behind.

The package also has the daemon berthd, which stays off until it is enabled,
the Python module bind_launch, and a C++ library.")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "launcher that binds ranks to the cores next to their GPUs")

set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For the kill in berthd.service.
set(CPACK_DEBIAN_PACKAGE_DEPENDS procps)
# berth loads libpmix only for a job that may use Open MPI, and says so if it is missing.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libpmix2, openssh-client, elfutils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3, slurm-client")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm triggers)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND "${CMAKE_CURRENT_LIST_DIR}/debian/")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# With DESTDIR, the units get /usr as their prefix, and not the folder in which they are staged.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
