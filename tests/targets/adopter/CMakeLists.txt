# A project that takes libsdtrace in the way that -DWAY names, from -DFROM.
cmake_minimum_required(VERSION 3.18)
project(adopter C)
include(CTest) # its BUILD_TESTING must not bring in the library's tests

if(WAY STREQUAL "find_package")
  find_package(sdtrace 1.0 REQUIRED COMPONENTS static)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${FROM} _deps/sdtrace-build EXCLUDE_FROM_ALL) # where FetchContent builds
else()
  include(FetchContent)
  FetchContent_Declare(sdtrace GIT_REPOSITORY ${FROM} GIT_TAG main)
  FetchContent_MakeAvailable(sdtrace)
endif()

add_executable(shared adopter.c)
target_link_libraries(shared PRIVATE sdtrace::sdtrace sdtrace::sdtprovider)

add_executable(static adopter.c)
target_link_libraries(static PRIVATE sdtrace::sdtrace_static sdtrace::sdtprovider_static)
target_compile_definitions(static PRIVATE MONITOR="$<TARGET_FILE:sdtrace::monitor>")

add_library(marked OBJECT marked.c)
target_link_libraries(marked PRIVATE sdtrace::sdt)

include(GNUInstallDirs)
set_target_properties(shared PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
install(TARGETS shared)
