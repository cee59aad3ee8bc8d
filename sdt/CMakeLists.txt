# libsdtprovider shares no code with libsdtrace, because it may need nothing but libc.
add_library(sdtprovider_objects OBJECT error.c image.c loader.c machine.c provider.c)
target_include_directories(sdtprovider_objects PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(sdtprovider_objects PRIVATE _GNU_SOURCE)
target_link_libraries(sdtprovider_objects PRIVATE sdtrace_warnings)

# Users see the public headers alone, as they would after an install.
set(headers sdt.h provider.h)
foreach(header ${headers})
  configure_file(${header} ${PROJECT_BINARY_DIR}/include/sdt/${header} COPYONLY)
endforeach()

add_library(sdt_header INTERFACE)
target_include_directories(sdt_header INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
sdtrace_export(sdt_header sdt)

add_library(sdtprovider SHARED $<TARGET_OBJECTS:sdtprovider_objects>)
add_library(sdtprovider_static STATIC $<TARGET_OBJECTS:sdtprovider_objects>)
foreach(library sdtprovider sdtprovider_static)
  target_link_libraries(${library} INTERFACE sdt_header PRIVATE ${CMAKE_DL_LIBS})
  sdtrace_export(${library} ${library})
endforeach()

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/libsdtprovider.map)
target_link_options(sdtprovider PRIVATE LINKER:--version-script=${version_script})
set_target_properties(sdtprovider PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  LINK_DEPENDS ${version_script})
set_target_properties(sdtprovider_static PROPERTIES
  OUTPUT_NAME sdtprovider
  ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

install(FILES ${headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/sdt)
