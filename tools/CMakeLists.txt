add_subdirectory(common)
add_subdirectory(monitor)
add_subdirectory(sdt-list)
add_subdirectory(sdt-trace)

sdtrace_install_tool(sdt-list)
sdtrace_install_tool(sdt-trace)
