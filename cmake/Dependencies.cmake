# sdtrace_dependencies stands for the three libraries that libsdtrace is built on.
find_package(PkgConfig REQUIRED)

# Two lookups: one would search both folders, and could pair a private capstone's headers with the
# system's library.
pkg_check_modules(SDTRACE_ELFUTILS IMPORTED_TARGET libdw libelf)
pkg_check_modules(SDTRACE_CAPSTONE IMPORTED_TARGET capstone>=4)
if(NOT SDTRACE_ELFUTILS_FOUND OR NOT SDTRACE_CAPSTONE_FOUND)
  message(FATAL_ERROR "libsdtrace needs libelf, libdw and capstone 4 or 5. On Debian: "
                      "apt-get install libelf-dev libdw-dev libcapstone-dev")
endif()

# Releases of capstone disagree on whether their flags name include/ or include/capstone/.
find_path(SDTRACE_CAPSTONE_INCLUDE capstone/capstone.h REQUIRED
  HINTS ${SDTRACE_CAPSTONE_INCLUDE_DIRS} PATH_SUFFIXES ..)
mark_as_advanced(SDTRACE_CAPSTONE_INCLUDE)
get_filename_component(capstone_include ${SDTRACE_CAPSTONE_INCLUDE} ABSOLUTE)

# The name by which libsdtrace.so loads a shared capstone when it first needs it.
string(REGEX MATCH "^[0-9]+" capstone_major "${SDTRACE_CAPSTONE_VERSION}")
if(EXISTS "${SDTRACE_CAPSTONE_LINK_LIBRARIES}.${capstone_major}")
  set(SDTRACE_CAPSTONE_SONAME libcapstone.so.${capstone_major})
endif()

add_library(sdtrace_dependencies INTERFACE)
target_include_directories(sdtrace_dependencies SYSTEM INTERFACE ${capstone_include})
target_link_libraries(sdtrace_dependencies INTERFACE
  PkgConfig::SDTRACE_ELFUTILS PkgConfig::SDTRACE_CAPSTONE ${CMAKE_DL_LIBS})
