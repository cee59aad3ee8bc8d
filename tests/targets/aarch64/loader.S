/* A program interpreter whose first instruction is a marker. It only jumps to the program. */
#include "macros.inc"

#define AT_ENTRY 9

BEGIN _start
	MARK loader, "8@[sp]" /* argc */
	ldr x0, [sp]
	add x1, sp, 16
	add x1, x1, x0, lsl 3
1:	ldr x0, [x1], 8 /* skip the environment */
	cbnz x0, 1b
2:	ldp x0, x16, [x1], 16
	cmp x0, AT_ENTRY
	b.ne 2b
	br x16
END _start
