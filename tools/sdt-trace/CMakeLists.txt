find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(sdt-trace ${sources})
target_link_libraries(sdt-trace PRIVATE sdtrace sdt_tools sdtrace_warnings Threads::Threads)
set_target_properties(sdt-trace PROPERTIES ENABLE_EXPORTS ON) # see tracing/probe_cost.c

file(RELATIVE_PATH from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/sdtrace)
target_compile_definitions(sdt-trace PRIVATE SDTRACE_PROBES_FROM_BINDIR="${from_bindir}")

file(GLOB probe_files CONFIGURE_DEPENDS probes/*.probes)
foreach(file ${probe_files})
  get_filename_component(name ${file} NAME)
  configure_file(${file} ${PROJECT_BINARY_DIR}/share/sdtrace/${name} COPYONLY)
endforeach()
install(FILES ${probe_files} DESTINATION ${CMAKE_INSTALL_DATADIR}/sdtrace)
