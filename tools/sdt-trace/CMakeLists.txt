file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(sdt-trace ${sources})
target_link_libraries(sdt-trace PRIVATE sdtrace sdt_tools sdtrace_warnings)
