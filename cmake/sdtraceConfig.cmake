# find_package(sdtrace [COMPONENTS static]) gives these targets:
#
#   sdtrace::sdtrace, sdtrace::sdtrace_static           tracing
#   sdtrace::sdtprovider, sdtrace::sdtprovider_static   markers made at run time
#   sdtrace::sdt                                        <sdt/sdt.h> alone
#   sdtrace::sdt-list, sdtrace::sdt-trace, sdtrace::monitor
#
# Only sdtrace_static needs other development packages. The component fails early without them.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(SDTRACE_NEEDS QUIET IMPORTED_TARGET libdw libelf zlib)
endif()
set(sdtrace_static_FOUND ${SDTRACE_NEEDS_FOUND})

foreach(sdtrace_component IN LISTS sdtrace_FIND_COMPONENTS)
  if(sdtrace_FIND_REQUIRED_${sdtrace_component} AND NOT sdtrace_${sdtrace_component}_FOUND)
    set(sdtrace_FOUND FALSE)
    string(CONCAT sdtrace_NOT_FOUND_MESSAGE
      "The only component is static, which needs pkg-config, libdw, libelf and zlib. "
      "On Debian: apt-get install pkgconf libdw-dev libelf-dev")
    return()
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/sdtraceTargets.cmake)
