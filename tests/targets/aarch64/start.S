/* The start of a program that BTI guards. The C library's own may have no landing pads. */
#include "macros.inc"

BEGIN _start
	.cfi_undefined x30
	bti c
	mov x29, 0
	mov x30, 0
	mov x5, x0 /* the loader's finaliser */
	ldr x1, [sp]
	add x2, sp, 8
	mov x3, 0
	mov x4, 0
	mov x6, sp
	adrp x0, :got:main
	ldr x0, [x0, :got_lo12:main]
	bl __libc_start_main
END _start
