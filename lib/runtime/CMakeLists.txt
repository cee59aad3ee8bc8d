# The sources here are the monitor's and the host's. Those in routines/ and entry.S run in the
# target, and build_image.cmake compiles them apart from everything else.
file(GLOB sources CONFIGURE_DEPENDS *.c)
target_sources(sdtrace_core PRIVATE ${sources})

if(CMAKE_C_COMPILER_ID STREQUAL "Clang" AND CMAKE_C_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "libsdtrace needs gcc, or clang 13 or later, which can report the stack that "
                      "a function takes. This is clang ${CMAKE_C_COMPILER_VERSION}.")
endif()

file(GLOB routines CONFIGURE_DEPENDS routines/*.c)
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS *.h *.S *.ld *.cmake
  ../shm/layout.h ../ir/return_table.h)

# Of the user's flags, the image takes only those that say which machine and headers to build for.
separate_arguments(user_flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
list(FILTER user_flags INCLUDE REGEX "^--(target|sysroot)=")
separate_arguments(compiler UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1}")
list(PREPEND compiler ${CMAKE_C_COMPILER})
list(APPEND compiler ${user_flags})
if(CMAKE_SYSROOT)
  list(APPEND compiler --sysroot=${CMAKE_SYSROOT})
endif()
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES "Clang")
  list(APPEND compiler --target=${CMAKE_C_COMPILER_TARGET})
endif()
file(GENERATE OUTPUT tools.cmake CONTENT "
set(COMPILER \"${compiler}\")
set(COMPILER_ID \"${CMAKE_C_COMPILER_ID}\")
set(MACHINE \"${CMAKE_SYSTEM_PROCESSOR}\")
set(LINKER \"${CMAKE_LINKER}\")
set(NM \"${CMAKE_NM}\")
set(OBJCOPY \"${CMAKE_OBJCOPY}\")
set(WARNINGS \"$<$<BOOL:${SDTRACE_WERROR}>:-Werror>\")
")

set(tools ${CMAKE_CURRENT_BINARY_DIR}/tools.cmake)
set(image ${CMAKE_CURRENT_BINARY_DIR}/image/image.c)
add_custom_command(OUTPUT ${image}
  COMMAND ${CMAKE_COMMAND} -DTOOLS=${tools} -DROUTINES=${CMAKE_CURRENT_SOURCE_DIR}/routines
          -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/image
          -P ${CMAKE_CURRENT_SOURCE_DIR}/build_image.cmake
  DEPENDS ${routines} ${inputs} ${tools}
  COMMENT "Building the runtime's image"
  VERBATIM)
add_library(sdtrace_image OBJECT ${image})
target_include_directories(sdtrace_image PRIVATE ..)
target_sources(sdtrace_core PRIVATE $<TARGET_OBJECTS:sdtrace_image>)

# Nothing builds this. It puts the routines in compile_commands.json, for editors and clang-tidy.
add_library(sdtrace_routines OBJECT EXCLUDE_FROM_ALL ${routines})
target_include_directories(sdtrace_routines PRIVATE .. ${CMAKE_SYSTEM_PROCESSOR})
target_link_libraries(sdtrace_routines PRIVATE sdtrace_warnings)
