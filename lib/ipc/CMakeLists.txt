# The list of sources is a dependency itself, so that the id also changes when a file is removed.
set(root ${PROJECT_SOURCE_DIR})
file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${root}
  ${root}/lib/*.[chS] ${root}/lib/*.ld ${root}/include/*.h ${root}/tools/monitor/*.c)
list(FILTER names EXCLUDE REGEX "/\\.") # editors' lock files
list(JOIN names "\n" lines)
set(list ${CMAKE_CURRENT_BINARY_DIR}/build_id_sources.txt)
file(GENERATE OUTPUT ${list} CONTENT "${lines}\n")
list(TRANSFORM names PREPEND ${root}/)

add_custom_command(OUTPUT build_id.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DLIST=${list} -DMACHINE=${CMAKE_SYSTEM_PROCESSOR}
          -DOUTPUT=build_id.c -P ${root}/cmake/BuildId.cmake
  DEPENDS ${names} ${list} ${root}/cmake/BuildId.cmake
  VERBATIM)
add_library(sdtrace_build_id OBJECT build_id.c)
target_include_directories(sdtrace_build_id PRIVATE ..)
target_sources(sdtrace_core PRIVATE $<TARGET_OBJECTS:sdtrace_build_id>)
