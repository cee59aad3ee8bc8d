# Tables are built for every architecture; the code that patches and runs is built for one.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "libsdtrace runs on x86-64 and aarch64, and this build is for "
                      "${CMAKE_SYSTEM_PROCESSOR}. On those, sdt-list reads any architecture's files.")
endif()
file(GLOB sources CONFIGURE_DEPENDS *.c */operands.c */convention.c
  ${CMAKE_SYSTEM_PROCESSOR}/*.c)
target_sources(sdtrace_core PRIVATE ${sources})
