#include "macros.inc"

/* Loads what it can from the array, and stores the rest there: sp, pc and nzcv. */
BEGIN fill_registers
	PUSH_FRAME KEPT_SIZE
	KEPT stp
	mov x1, sp
	adr x2, filled
	stp x1, x2, [x0, 31 * 8]
	ldr d3, [x0, 34 * 8]
	ldr x1, [x0, 33 * 8]
	and x1, x1, 0xf
	str x1, [x0, 33 * 8]
	lsl x1, x1, 28
	msr nzcv, x1
	.irp number, UP_TO_30
	.if \number
	ldr x\number, [x0, \number * 8]
	.endif
	.endr
	ldr x0, [x0]
	.globl filled
filled:
	mov x0, -1
	KEPT ldp
	POP_FRAME KEPT_SIZE
	ret
END fill_registers
