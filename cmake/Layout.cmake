# Where files go. The build tree has the shape of an install, and each part finds the others by a
# relative path, so either can be moved.
include(GNUInstallDirs)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(SDTRACE_MONITOR_PATH ${CMAKE_INSTALL_FULL_LIBEXECDIR}/sdtrace/sdtrace-monitor)
file(RELATIVE_PATH SDTRACE_MONITOR_FROM_LIBDIR ${CMAKE_INSTALL_FULL_LIBDIR} ${SDTRACE_MONITOR_PATH})
file(RELATIVE_PATH SDTRACE_MONITOR_FROM_BINDIR ${CMAKE_INSTALL_FULL_BINDIR} ${SDTRACE_MONITOR_PATH})

# Installs a target, and calls it sdtrace::NAME for find_package() and add_subdirectory() alike.
function(sdtrace_export target name)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    add_executable(sdtrace::${name} ALIAS ${target})
  else()
    add_library(sdtrace::${name} ALIAS ${target})
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ${target} EXPORT sdtrace ${ARGN} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

# Installs a program that links the shared library.
function(sdtrace_install_tool target)
  file(RELATIVE_PATH libdir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN/${libdir}")
  # CMake pads a run path that it will rewrite with an empty entry, which is the working directory.
  if(libdir STREQUAL "../lib" AND NOT CMAKE_SKIP_INSTALL_RPATH)
    set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  endif()
  sdtrace_export(${target} ${target})
endfunction()
