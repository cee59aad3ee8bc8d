#include "note.inc"

/* Loads what it can from the array, and stores the rest there: %rsp, %rip and %rflags. */
BEGIN fill_registers
	.irp register, rbx, rbp, r12, r13, r14, r15
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, 4 * 8(%rdi)
	lea filled(%rip), %rax
	mov %rax, 16 * 8(%rdi)
	movq 18 * 8(%rdi), %xmm3
	cmp %rax, (%rdi)
	pushf
	popq 17 * 8(%rdi)
	.set index, 0
	.irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	.if index != 4 && index != 7
	mov index * 8(%rdi), %\register
	.endif
	.set index, index + 1
	.endr
	mov 7 * 8(%rdi), %rdi
	.globl filled
filled:
	movabs $-1, %rax
	.irp register, r15, r14, r13, r12, rbp, rbx
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	ret
END fill_registers
