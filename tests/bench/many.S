/* FUNCTIONS functions, one_0 and on, that add 1 to their argument, and a table of them. */

.macro ONE
	.text
	.balign 16
	.type one_\@, @function
one_\@:
	.cfi_startproc
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	mov %rdi, 8(%rsp)
	mov 8(%rsp), %rax
	add $1, %rax
	add $24, %rsp
	.cfi_adjust_cfa_offset -24
	ret
	.cfi_endproc
	.size one_\@, . - one_\@
	.data
	.quad one_\@
.endm

	.data
	.balign 8
	.globl functions
functions:
	.rept FUNCTIONS
	ONE
	.endr
	.quad 0

	.section .note.GNU-stack, "", @progbits
