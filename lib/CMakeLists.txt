# Each folder adds its sources to sdtrace_core, which the library, the monitor and the unit tests
# link. Only api/, the public handles, goes to sdtrace_api.
add_library(sdtrace_core STATIC)
target_include_directories(sdtrace_core PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(sdtrace_core PUBLIC _GNU_SOURCE PRIVATE
  SDTRACE_MONITOR_FROM_LIBDIR="${SDTRACE_MONITOR_FROM_LIBDIR}"
  SDTRACE_MONITOR_FROM_BINDIR="${SDTRACE_MONITOR_FROM_BINDIR}"
  SDTRACE_MONITOR_PATH="${SDTRACE_MONITOR_PATH}")
target_link_libraries(sdtrace_core PUBLIC sdtrace_dependencies PRIVATE sdtrace_warnings)
target_include_directories(sdtrace_core SYSTEM PRIVATE ${SDTRACE_LIBIBERTY_INCLUDE})
target_link_libraries(sdtrace_core PRIVATE ${SDTRACE_LIBIBERTY} ${SDTRACE_CAPSTONE_ARCHIVE})

add_library(sdtrace_api OBJECT)
target_link_libraries(sdtrace_api PRIVATE sdtrace_core sdtrace_warnings)
target_compile_definitions(sdtrace_api PRIVATE SDTRACE_VERSION="${PROJECT_VERSION}")

foreach(folder base ir shm elf dwarf proc analysis lang resolve ipc monitor backend consume
    aggregate)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.c)
  target_sources(sdtrace_core PRIVATE ${sources})
endforeach()
add_subdirectory(runtime)
add_subdirectory(arch)
add_subdirectory(ipc)
file(GLOB sources CONFIGURE_DEPENDS jit/*.c jit/${CMAKE_SYSTEM_PROCESSOR}/*.c)
target_sources(sdtrace_core PRIVATE ${sources})

file(GLOB sources CONFIGURE_DEPENDS api/*.c)
target_sources(sdtrace_api PRIVATE ${sources})

add_library(sdtrace SHARED $<TARGET_OBJECTS:sdtrace_api>)
target_link_libraries(sdtrace PRIVATE sdtrace_core sdtrace_warnings)
set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/libsdtrace.map)
target_link_options(sdtrace PRIVATE LINKER:--version-script=${version_script})
set_target_properties(sdtrace PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${version_script})

# Visibility means nothing in an archive, so inner names such as map_get would clash with the host's.
# One partially linked object lets them be local, with libiberty's and capstone's, and
# leaves out what only the monitor needs.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  set(machine_code -flinker-output=nolto-rel) # objcopy cannot edit what -flto leaves otherwise
endif()
add_custom_command(OUTPUT libsdtrace.o
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib ${machine_code}
          -o linked.o $<TARGET_OBJECTS:sdtrace_api> $<TARGET_FILE:sdtrace_core>
          ${SDTRACE_LIBIBERTY} ${SDTRACE_CAPSTONE_ARCHIVE}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=sdtrace_*
          linked.o libsdtrace.o
  DEPENDS sdtrace_api $<TARGET_OBJECTS:sdtrace_api> sdtrace_core
  BYPRODUCTS linked.o
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(sdtrace_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/libsdtrace.o)
target_link_libraries(sdtrace_static PRIVATE $<BUILD_INTERFACE:sdtrace_dependencies>
  $<INSTALL_INTERFACE:PkgConfig::SDTRACE_NEEDS> ${CMAKE_DL_LIBS})
set_target_properties(sdtrace_static PROPERTIES
  OUTPUT_NAME sdtrace
  LINKER_LANGUAGE C
  ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

foreach(library sdtrace sdtrace_static)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  sdtrace_export(${library} ${library})
endforeach()
install(FILES ${PROJECT_SOURCE_DIR}/include/sdtrace.h TYPE INCLUDE)
