/* Instructions that the kernel refuses, among some that it takes. */
#include "macros.inc"

	.arch_extension mops

BEGIN awkward
	mov x0, 1
	ldr x1, 1f
	msr nzcv, xzr
	yield
	adr x1, 1f
	sub x0, x0, 1
	ret
	prfm pldl1keep, 1f
	svc 0
	mrs x0, daif
	casp x0, x1, x2, x3, [sp]
	blr x30
	braa x0, x1
	retaa
	setp [x0]!, x1!, x2
	setm [x0]!, x1!, x2
	sete [x0]!, x1!, x2
	hlt 0
1:	.quad 0
END awkward

BEGIN main
	PUSH_FRAME
	bl awkward
	POP_FRAME
	ret
END main
