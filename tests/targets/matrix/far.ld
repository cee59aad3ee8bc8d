/* Puts one section out of a branch's reach, so that the linker needs veneers. */
SECTIONS { .far 0x20000000 : { *(.far) } } INSERT AFTER .bss;
