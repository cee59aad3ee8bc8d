/* bump() has a restartable sequence, whose commit comes right before its return. */
#include "macros.inc"

BEGIN main
	PUSH_FRAME
	ADDRESS x0, counter
	bl bump
	mov x0, 0
	POP_FRAME
	ret
END main

BEGIN bump
	nop
1:	ldr x1, [x0]
	add x1, x1, 1
	str x1, [x0]
2:	ret
END bump
	.inst 0xd428bc00
3:	b bump

	.section __rseq_cs, "aw"
	.balign 32
	.long 0, 0
	.quad 1b, 2b - 1b, 3b

	.data
	.balign 8
counter:
	.quad 0
