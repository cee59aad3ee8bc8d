cmake_minimum_required(VERSION 3.18)

file(STRINGS include/sdtrace.h version REGEX "^#define SDTRACE_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)

project(libsdtrace
  VERSION ${version}
  DESCRIPTION "Trace USDT markers, functions and instructions in Linux programs"
  LANGUAGES C ASM)

option(BUILD_TESTING "Build the tests, which need CUnit and Python" ON)
option(SDTRACE_WERROR "Treat compiler warnings as errors" OFF)
option(SDTRACE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SDTRACE_FUZZ "Build the fuzzers, which need clang; implies the sanitizers" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "libsdtrace needs Linux, and this build is for ${CMAKE_SYSTEM_NAME}")
endif()
if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Flags.cmake)
include(cmake/Layout.cmake)

add_subdirectory(lib)
add_subdirectory(sdt)
add_subdirectory(tools)
add_subdirectory(pkgconfig)
add_subdirectory(man)
add_subdirectory(completions)
add_subdirectory(examples)
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
