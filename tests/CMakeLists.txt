pkg_check_modules(CUNIT REQUIRED IMPORTED_TARGET cunit)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)

# Some of these programs trace themselves, and the sanitizers' build has too little DWARF for that.
add_compile_options($<$<CONFIG:RelWithDebInfo>:-g2>)

add_subdirectory(unit)
add_subdirectory(tools)
add_subdirectory(api)
add_subdirectory(bench)
add_subdirectory(stress)
add_subdirectory(fuzz)
add_subdirectory(faults)
