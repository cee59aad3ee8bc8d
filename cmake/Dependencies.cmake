# sdtrace_dependencies stands for the shared libraries that libsdtrace is built on, and for
# capstone's headers.
find_package(PkgConfig REQUIRED)

# Two lookups: one would search both folders, and could pair a private capstone's headers with the
# system's library.
pkg_check_modules(SDTRACE_ELFUTILS IMPORTED_TARGET libdw libelf zlib)
pkg_check_modules(SDTRACE_CAPSTONE capstone>=4)
if(NOT SDTRACE_ELFUTILS_FOUND OR NOT SDTRACE_CAPSTONE_FOUND)
  message(FATAL_ERROR "libsdtrace needs libelf, libdw, zlib and capstone 4 or 5. On Debian: "
                      "apt-get install libelf-dev libdw-dev zlib1g-dev libcapstone-dev")
endif()

# libiberty comes only as an archive, so it is linked in, and no user of libsdtrace needs it.
find_path(SDTRACE_LIBIBERTY_INCLUDE demangle.h PATH_SUFFIXES libiberty)
find_library(SDTRACE_LIBIBERTY iberty)
mark_as_advanced(SDTRACE_LIBIBERTY_INCLUDE SDTRACE_LIBIBERTY)
if(NOT SDTRACE_LIBIBERTY_INCLUDE OR NOT SDTRACE_LIBIBERTY)
  message(FATAL_ERROR "libsdtrace needs libiberty. On Debian: apt-get install libiberty-dev")
endif()

# Releases of capstone disagree on whether their flags name include/ or include/capstone/.
find_path(SDTRACE_CAPSTONE_INCLUDE capstone/capstone.h REQUIRED
  HINTS ${SDTRACE_CAPSTONE_INCLUDE_DIRS} PATH_SUFFIXES ..)
mark_as_advanced(SDTRACE_CAPSTONE_INCLUDE)
get_filename_component(capstone_include ${SDTRACE_CAPSTONE_INCLUDE} ABSOLUTE)

# Only the native part of capstone is linked in, which takes its archive: see lib/arch/decoder.c.
find_library(SDTRACE_CAPSTONE_ARCHIVE libcapstone.a HINTS ${SDTRACE_CAPSTONE_LIBRARY_DIRS})
mark_as_advanced(SDTRACE_CAPSTONE_ARCHIVE)
if(NOT SDTRACE_CAPSTONE_ARCHIVE)
  message(FATAL_ERROR "libsdtrace needs capstone's static library, libcapstone.a, compiled with "
                      "-fPIC. On Debian: apt-get install libcapstone-dev")
endif()

add_library(sdtrace_dependencies INTERFACE)
target_include_directories(sdtrace_dependencies SYSTEM INTERFACE ${capstone_include})
target_link_libraries(sdtrace_dependencies INTERFACE PkgConfig::SDTRACE_ELFUTILS ${CMAKE_DL_LIBS})
