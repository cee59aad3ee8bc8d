# Tables are built for every architecture; the code that patches and runs is built for one.
file(GLOB sources CONFIGURE_DEPENDS *.c */operands.c */convention.c)
target_sources(sdtrace_core PRIVATE ${sources})

file(GLOB sources CONFIGURE_DEPENDS x86_64/*.c x86_64/*.S)
target_sources(sdtrace_core PRIVATE ${sources})
