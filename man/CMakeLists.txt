# The man pages are made from docs/*.md and the public headers; see make-page.
set(SDTRACE_MANUAL AUTO CACHE STRING "Build the man pages, which need lowdown: ON, OFF or AUTO")
set_property(CACHE SDTRACE_MANUAL PROPERTY STRINGS AUTO ON OFF)

if(NOT SDTRACE_MANUAL)
  return()
endif()
find_program(SDTRACE_LOWDOWN lowdown)
mark_as_advanced(SDTRACE_LOWDOWN)
if(NOT SDTRACE_LOWDOWN)
  string(TOUPPER ${SDTRACE_MANUAL} wanted)
  if(NOT wanted STREQUAL AUTO)
    message(FATAL_ERROR "SDTRACE_MANUAL needs lowdown. On Debian: apt-get install lowdown")
  endif()
  message(STATUS "Skipping the man pages, because lowdown is not installed")
  return()
endif()

set(manual ${PROJECT_BINARY_DIR}/share/man)
file(GLOB inputs CONFIGURE_DEPENDS ../docs/*.md *.awk make-page)
set(pages)

# Makes NAME.SECTION from docs/SOURCE. Each function and marker macro of the headers that follow
# gets a page that stands for it.
function(man_page name section source)
  set(folder ${manual}/man${section})
  set(page ${folder}/${name}.${section})
  set(files ${page})
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  file(MAKE_DIRECTORY ${folder})

  foreach(header ${headers})
    file(READ ${header} text)
    string(REGEX MATCHALL "\n(SDT[A-Z]*_API [^(]*|#define SDT_[A-Z_]*[A-Z])\\(" heads "${text}")
    foreach(head ${heads})
      string(REGEX REPLACE ".*[ *\n]([A-Za-z0-9_]+)\\($" "\\1" alias "${head}")
      file(WRITE ${folder}/${alias}.${section} ".so man${section}/${name}.${section}\n")
      list(APPEND files ${folder}/${alias}.${section})
    endforeach()
  endforeach()

  add_custom_command(OUTPUT ${page}
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/make-page ${SDTRACE_LOWDOWN} ${PROJECT_VERSION}
            ${CMAKE_INSTALL_DOCDIR} ${source} ${page}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/docs
    DEPENDS ${inputs} ${headers}
    VERBATIM)
  install(FILES ${files} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
  set(pages ${pages} ${page} PARENT_SCOPE)
endfunction()

man_page(sdt-trace 1 sdt-trace.md)
man_page(sdt-list 1 sdt-list.md)
man_page(libsdtrace 3 api.md include/sdtrace.h)
man_page(libsdtprovider 3 markers.md sdt/provider.h sdt/sdt.h)
man_page(sdt-probes 7 probes.md)
add_custom_target(manual ALL DEPENDS ${pages})
