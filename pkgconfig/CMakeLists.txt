# Every path starts from the file's own folder, so the prefix can be moved.
file(RELATIVE_PATH prefix_from_pcdir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" prefix_from_pcdir ${prefix_from_pcdir})
file(RELATIVE_PATH libdir_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH includedir_from_prefix ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH monitor_from_prefix ${CMAKE_INSTALL_PREFIX} ${SDTRACE_MONITOR_PATH})

# With Requires.private, users of the shared library would need our dependencies' headers too.
set(private_libraries ${SDTRACE_ELFUTILS_STATIC_LDFLAGS} -ldl)
list(TRANSFORM CMAKE_C_IMPLICIT_LINK_DIRECTORIES PREPEND -L OUTPUT_VARIABLE searched_anyway)
list(REMOVE_ITEM private_libraries "" ${searched_anyway})
list(JOIN private_libraries " " private_libraries)

foreach(file libsdtrace.pc libsdtprovider.pc)
  configure_file(${file}.in ${file} @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
