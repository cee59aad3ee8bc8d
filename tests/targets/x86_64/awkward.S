/* Instructions that the kernel refuses, or mistakes for others, among some that it takes. */
#include "note.inc"

BEGIN awkward
	movl $0, -4(%rsp)
	lock incl -4(%rsp)
	cs nop
	lea 1f(%rip), %rax
	notrack jmp *%rax
1:	mov -4(%rsp), %eax
	ret
	vzeroupper
	vpxor %xmm0, %xmm0, %xmm0
	hlt
END awkward

BEGIN main
	sub $8, %rsp
	call awkward
	add $8, %rsp
	dec %eax
	ret
END main
