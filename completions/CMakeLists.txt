# bash-completion loads the file that has the command's name.
foreach(tool sdt-list sdt-trace)
  install(FILES sdtrace.bash RENAME ${tool}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
