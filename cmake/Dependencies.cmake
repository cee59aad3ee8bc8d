# sdtrace_dependencies stands for the three shared libraries that libsdtrace is built on.
find_package(PkgConfig REQUIRED)

# Two lookups: one would search both folders, and could pair a private capstone's headers with the
# system's library.
pkg_check_modules(SDTRACE_ELFUTILS IMPORTED_TARGET libdw libelf)
pkg_check_modules(SDTRACE_CAPSTONE IMPORTED_TARGET capstone>=4)
if(NOT SDTRACE_ELFUTILS_FOUND OR NOT SDTRACE_CAPSTONE_FOUND)
  message(FATAL_ERROR "libsdtrace needs libelf, libdw and capstone 4 or 5. On Debian: "
                      "apt-get install libelf-dev libdw-dev libcapstone-dev")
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

# The name by which libsdtrace.so loads a shared capstone when it first needs it.
string(REGEX MATCH "^[0-9]+" capstone_major "${SDTRACE_CAPSTONE_VERSION}")
if(EXISTS "${SDTRACE_CAPSTONE_LINK_LIBRARIES}.${capstone_major}")
  set(SDTRACE_CAPSTONE_SONAME libcapstone.so.${capstone_major})
endif()

# The monitor takes one architecture from capstone's archive, if there is one that links.
string(REGEX REPLACE "\\.so$" .a capstone_archive "${SDTRACE_CAPSTONE_LINK_LIBRARIES}")
if(SDTRACE_EMBED_CAPSTONE AND EXISTS "${capstone_archive}")
  include(CheckCSourceCompiles)
  include(CMakePushCheckState)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_LIBRARIES ${capstone_archive})
  check_c_source_compiles("int cs_open(void); int main(void) { return cs_open(); }"
    SDTRACE_CAPSTONE_ARCHIVE_LINKS)
  cmake_pop_check_state()
  if(SDTRACE_CAPSTONE_ARCHIVE_LINKS)
    set(SDTRACE_CAPSTONE_ARCHIVE ${capstone_archive})
  endif()
endif()

add_library(sdtrace_dependencies INTERFACE)
target_include_directories(sdtrace_dependencies SYSTEM INTERFACE ${capstone_include})
target_link_libraries(sdtrace_dependencies INTERFACE
  PkgConfig::SDTRACE_ELFUTILS PkgConfig::SDTRACE_CAPSTONE ${CMAKE_DL_LIBS})
