# Tables are built for every architecture; the code that patches and runs is built for one.
file(GLOB sources CONFIGURE_DEPENDS *.c */operands.c */convention.c)
target_sources(sdtrace_core PRIVATE ${sources})

if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "libsdtrace runs on x86-64 only, and this build is for "
                      "${CMAKE_SYSTEM_PROCESSOR}. On x86-64, sdt-list reads any architecture's files.")
endif()
file(GLOB sources CONFIGURE_DEPENDS x86_64/*.c x86_64/*.S)
target_sources(sdtrace_core PRIVATE ${sources})
