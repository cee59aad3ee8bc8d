# `cpack` makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The libsdtrace authors")
string(CONCAT CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "A C library that traces without root or BPF, the tools sdt-list and sdt-trace,\n"
  "and a header and a library that make markers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, libdw-dev, libelf-dev")
set(CPACK_STRIP_FILES ON)
# The static library has the monitor's place compiled in.
set(CPACK_PACKAGING_INSTALL_PREFIX ${CMAKE_INSTALL_PREFIX})

install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES ${CMAKE_SYSROOT}/usr/share/doc/libcapstone-dev/copyright OPTIONAL
  DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.capstone)
install(FILES ${CMAKE_SYSROOT}/usr/share/doc/libiberty-dev/copyright OPTIONAL
  DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.libiberty)
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
include(CPack)
