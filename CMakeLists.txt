cmake_minimum_required(VERSION 3.18)
project(libsdtrace VERSION 0.1.0 LANGUAGES C ASM)

include(CTest)
include(GNUInstallDirs)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(PkgConfig REQUIRED)
pkg_check_modules(SDTRACE_DEPS REQUIRED IMPORTED_TARGET libelf libdw capstone)

add_library(sdtrace_warnings INTERFACE)
target_compile_options(sdtrace_warnings INTERFACE
  "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wshadow;-Wconversion;-Wformat=2;-Wundef;-Wvla>"
  "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes;-Wwrite-strings>")

add_subdirectory(lib)
add_subdirectory(tools)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
