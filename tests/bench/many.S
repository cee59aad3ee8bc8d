/* FUNCTIONS functions, one_0 and on, that add 1 to their argument, and a table of them. */

#ifndef SPACING
#define SPACING 16
#endif

.macro ONE
	.text
	.balign SPACING
	.type one_\@, @function
one_\@:
	.cfi_startproc
#if defined(__x86_64__)
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	mov %rdi, 8(%rsp)
	mov 8(%rsp), %rax
	add $1, %rax
	add $24, %rsp
	.cfi_adjust_cfa_offset -24
#elif defined(__aarch64__)
	sub sp, sp, 16
	.cfi_adjust_cfa_offset 16
	str x0, [sp, 8]
	ldr x0, [sp, 8]
	add x0, x0, 1
	add sp, sp, 16
	.cfi_adjust_cfa_offset -16
#endif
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
