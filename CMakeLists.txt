cmake_minimum_required(VERSION 3.18)

file(STRINGS include/sdtrace.h version REGEX "^#define SDTRACE_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version}")
list(JOIN version . version)

project(libsdtrace
  VERSION ${version}
  DESCRIPTION "Trace USDT markers, functions and instructions in Linux programs"
  LANGUAGES C ASM)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" SDTRACE_IS_TOP_LEVEL)

option(SDTRACE_WERROR "Treat compiler warnings as errors" OFF)
option(SDTRACE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SDTRACE_FUZZ "Build the fuzzers, which need clang; implies the sanitizers" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "libsdtrace needs Linux, and this build is for ${CMAKE_SYSTEM_NAME}")
endif()
if(NOT CMAKE_BUILD_TYPE AND SDTRACE_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(cmake/Dependencies.cmake)
include(cmake/Flags.cmake)
include(cmake/Layout.cmake)

add_subdirectory(lib)
add_subdirectory(sdt)
add_subdirectory(tools)
add_subdirectory(pkgconfig)
include(cmake/Package.cmake)

# A project that includes this one has its own BUILD_TESTING, and its own packages.
if(SDTRACE_IS_TOP_LEVEL)
  add_subdirectory(man)
  add_subdirectory(completions)
  add_subdirectory(examples)
  include(cmake/Deb.cmake)
  if(NOT DEFINED BUILD_TESTING)
    pkg_check_modules(CUNIT QUIET cunit)
    find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
    if(CUNIT_FOUND AND Python3_FOUND)
      set(can_test ON)
    else()
      message(STATUS "The tests need CUnit and Python, and are left out")
    endif()
  endif()
  option(BUILD_TESTING "Build the tests, which need CUnit and Python" ${can_test})
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
  endif()
endif()
