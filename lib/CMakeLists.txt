# Each folder adds its sources to sdtrace_core, which the library, the monitor and the unit tests
# link. Only tracer/, the public API, goes to sdtrace_api.
add_library(sdtrace_core STATIC)
target_include_directories(sdtrace_core PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(sdtrace_core PUBLIC _GNU_SOURCE)
target_link_libraries(sdtrace_core PUBLIC PkgConfig::SDTRACE_DEPS PRIVATE sdtrace_warnings)

add_library(sdtrace_api OBJECT)
target_link_libraries(sdtrace_api PRIVATE sdtrace_core sdtrace_warnings)
target_compile_definitions(sdtrace_api PRIVATE SDTRACE_VERSION="${PROJECT_VERSION}")

foreach(folder base plan ring object process probe monitor backend)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  target_sources(sdtrace_core PRIVATE ${sources})
endforeach()
add_subdirectory(arch)

file(GLOB sources CONFIGURE_DEPENDS tracer/*.c)
target_sources(sdtrace_api PRIVATE ${sources})

add_library(sdtrace SHARED $<TARGET_OBJECTS:sdtrace_api>)
target_include_directories(sdtrace PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sdtrace PRIVATE sdtrace_core)
