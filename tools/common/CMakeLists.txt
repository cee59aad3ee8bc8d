# libsdtrace.so exports nothing of its inside, so the tools link their own copy of its containers.
set(base ${PROJECT_SOURCE_DIR}/lib/base)
add_library(sdtrace_containers STATIC ${base}/map.c ${base}/ranges.c ${base}/text.c ${base}/vec.c)
target_include_directories(sdtrace_containers PUBLIC ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(sdtrace_containers PUBLIC _GNU_SOURCE)
target_link_libraries(sdtrace_containers PRIVATE sdtrace_warnings)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(sdt_tools STATIC ${sources})
target_include_directories(sdt_tools PUBLIC ..)
target_link_libraries(sdt_tools PUBLIC sdtrace_containers PRIVATE sdtrace_warnings)
