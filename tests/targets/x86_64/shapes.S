/*
 * Functions of one argument, n, with awkward ways in and out. A tail call changes n, and the
 * function that ends the chain changes %rax, so a value taken too early is a wrong one.
 */
#include "note.inc"

.macro ALIGNED function
	.text
	.balign 16
	BEGIN \function
.endm

ALIGNED tail_leaf
	lea 1000(%rdi, %rdi, 2), %rax
	ret
END tail_leaf

ALIGNED tail_direct
	add $100, %rdi
	jmp tail_leaf
END tail_direct

ALIGNED tail_chained
	push %rbx
	.cfi_adjust_cfa_offset 8
	add $100, %rdi
	pop %rbx
	.cfi_adjust_cfa_offset -8
	{disp32} jmp tail_direct
END tail_chained

ALIGNED tail_if_odd
	add $100, %rdi
	mov $-5, %rax
	test $1, %dil
	jnz tail_leaf
	ret
END tail_if_odd

/* Runs on into the next function, as hand-written code may. */
ALIGNED tail_falling
	add $100, %rdi
END tail_falling

BEGIN tail_fallen
	lea 7(%rdi), %rax
	ret
END tail_fallen

/* They count n down to a multiple of 10. */
.macro MUTUAL function, other, value
	ALIGNED \function
	mov %rdi, %rax
	mov $10, %ecx
	xor %edx, %edx
	div %rcx
	dec %rdi
	test %edx, %edx
	jnz \other
	add $\value, %rax
	ret
	END \function
.endm

MUTUAL tail_ping, tail_pong, 500
MUTUAL tail_pong, tail_ping, 600

ALIGNED away_by_register
	lea tail_leaf(%rip), %rax
	jmp *%rax
END away_by_register

ALIGNED away_by_memory
	jmp *leaf_pointer(%rip)
END away_by_memory

ALIGNED away_by_plt
	neg %rdi
	jmp labs@PLT
END away_by_plt

ALIGNED away_by_tail_call
	jmp away_by_register
END away_by_tail_call

/* Both go round as often as the low two bits of n say, back to the very first instruction. */
ALIGNED own_loop
	dec %rdi
	test $3, %dil
	jnz own_loop
	mov %rdi, %rax
	ret
END own_loop

ALIGNED own_loop_with_landing
	endbr64
	dec %rdi
	test $3, %dil
	jz 1f
	jmp own_loop_with_landing
1:	mov %rdi, %rax
	ret
END own_loop_with_landing

/* Its indirect jump looks like a tail call, as it has no frame. */
ALIGNED own_switch
	lea .Ltable(%rip), %rdx
	mov %edi, %eax
	and $3, %eax
	movslq (%rdx, %rax, 4), %rax
	add %rdx, %rax
	jmp *%rax
1:	inc %edi
2:	not %edi
3:	mov %edi, %eax
	ret
4:	mov $44, %eax
	ret
END own_switch

	.section .rodata
.Ltable:
	.long 1b - .Ltable, 2b - .Ltable, 3b - .Ltable, 4b - .Ltable

/* Returns its own first four bytes, as they are in memory. */
ALIGNED own_landing
	endbr64
	mov own_landing(%rip), %eax
	ret
END own_landing

/* Shorter than a jump, with padding after them. */
ALIGNED short_of_four
	mov %rdi, %rax
	ret
END short_of_four

ALIGNED short_of_three
	mov %edi, %eax
	ret
END short_of_three

/* A jump at the entry would cover the return. */
ALIGNED short_overlapping
	lea 1(%rdi), %rax
	ret
END short_overlapping

/* Two returns and an entry within a few bytes, and no padding before the next function. */
ALIGNED short_adjacent
	mov %edi, %eax
	shr %eax
	jc 1f
	ret
1:	not %eax
	ret
END short_adjacent

BEGIN short_follower
	lea 2(%rdi), %rax
	ret
END short_follower

	.balign 16

	.data
leaf_pointer:
	.quad tail_leaf
