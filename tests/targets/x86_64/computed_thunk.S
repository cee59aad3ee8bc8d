/*
 * Functions that add their argument to a label's address and go there by a retpoline. With 0 they
 * return 2, and with 2 they skip an instruction and return 1. main returns 0 if they do.
 */
.macro retpoline
	call 8f
7:	pause
	lfence
	jmp 7b
8:	mov %rdx, (%rsp)
	ret
.endm

.macro function name, jump:vararg
	.globl \name
	.type \name, @function
\name:
	xor %eax, %eax
	lea 1f(%rip), %rdx
	add %rdi, %rdx
	\jump
	.org \name + 32, 0xcc
1:	inc %eax
	inc %eax
	nopl 0(%rax, %rax)
	ret
	.size \name, . - \name
.endm

	.text
	function through_thunk, jmp __x86_indirect_thunk_rdx
	function with_thunk, retpoline

	.type __x86_indirect_thunk_rdx, @function
__x86_indirect_thunk_rdx:
	retpoline
	.size __x86_indirect_thunk_rdx, . - __x86_indirect_thunk_rdx

	.globl main
	.type main, @function
main:
	mov $-6, %esi
	.irp callee, through_thunk, with_thunk
	.irp distance, 0, 2
	mov $\distance, %edi
	call \callee
	add %eax, %esi
	.endr
	.endr
	mov %esi, %eax
	ret
	.size main, . - main

	.section .note.GNU-stack, "", @progbits
