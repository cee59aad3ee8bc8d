# PkgConfig::SDTRACE_DEPS stands for the three libraries that libsdtrace is built on.
find_package(PkgConfig REQUIRED)
pkg_check_modules(SDTRACE_DEPS IMPORTED_TARGET libelf libdw capstone>=4)
if(NOT SDTRACE_DEPS_FOUND)
  message(FATAL_ERROR "libsdtrace needs libelf, libdw and capstone 4 or 5. On Debian: "
                      "apt-get install libelf-dev libdw-dev libcapstone-dev")
endif()

# Releases of capstone disagree on whether their flags name include/ or include/capstone/.
find_path(SDTRACE_CAPSTONE_INCLUDE capstone/capstone.h REQUIRED
  HINTS ${SDTRACE_DEPS_INCLUDE_DIRS} PATH_SUFFIXES ..)
mark_as_advanced(SDTRACE_CAPSTONE_INCLUDE)
get_filename_component(capstone_include ${SDTRACE_CAPSTONE_INCLUDE} ABSOLUTE)
set_property(TARGET PkgConfig::SDTRACE_DEPS APPEND PROPERTY
  INTERFACE_INCLUDE_DIRECTORIES ${capstone_include} ${capstone_include}/capstone)
