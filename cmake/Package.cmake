# What find_package(sdtrace) reads.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/sdtrace)
write_basic_package_version_file(sdtraceConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT sdtrace NAMESPACE sdtrace:: FILE sdtraceTargets.cmake DESTINATION ${package_folder})
install(FILES cmake/sdtraceConfig.cmake ${PROJECT_BINARY_DIR}/sdtraceConfigVersion.cmake
  DESTINATION ${package_folder})
