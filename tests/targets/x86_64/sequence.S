/* bump() has a restartable sequence, whose commit comes right before its return. */
	.text
	.globl main
	.type main, @function
main:
	lea counter(%rip), %rdi
	call bump
	xor %eax, %eax
	ret
	.size main, . - main

	.type bump, @function
bump:
	nop
1:	mov (%rdi), %rax
	add $1, %rax
	mov %rax, (%rdi)
2:	ret
	.size bump, . - bump
	.long 0x53053053
3:	jmp bump

	.section __rseq_cs, "aw"
	.balign 32
	.long 0, 0
	.quad 1b, 2b - 1b, 3b

	.data
counter:
	.quad 0

	.section .note.GNU-stack, "", @progbits
