add_executable(sdtrace-monitor main.c)
target_link_libraries(sdtrace-monitor PRIVATE sdtrace_core sdtrace_warnings)
set_target_properties(sdtrace-monitor PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/sdtrace)
sdtrace_export(sdtrace-monitor monitor DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/sdtrace)

# Whoever builds a library needs the monitor to use it.
add_dependencies(sdtrace sdtrace-monitor)
add_dependencies(sdtrace_static sdtrace-monitor)
