/*
 * Functions of one argument, n, with awkward ways in and out. A tail call changes n, and so does
 * the function that ends the chain, so a value taken too early is a wrong one.
 */
#include "macros.inc"

.macro CALLED function
	BEGIN \function
	PAD c
.endm

CALLED tail_leaf
	add x0, x0, x0, lsl 1
	add x0, x0, 1000
	ret
END tail_leaf

CALLED tail_direct
	add x0, x0, 100
	b tail_leaf
END tail_direct

BEGIN tail_chained
	paciasp
	.cfi_negate_ra_state
	PUSH_FRAME
	add x0, x0, 100
	POP_FRAME
	autiasp
	.cfi_negate_ra_state
	b tail_direct
END tail_chained

CALLED tail_if_odd
	add x0, x0, 100
	tbnz x0, 0, tail_leaf
	mov x0, -5
	ret
END tail_if_odd

/* Runs on into the next function, as hand-written code may. */
CALLED tail_falling
	add x0, x0, 100
END tail_falling

CALLED tail_fallen
	add x0, x0, 7
	ret
END tail_fallen

/* They count n down to a multiple of 10. */
.macro MUTUAL function, value, branch:vararg
	CALLED \function
	mov x1, 10
	udiv x2, x0, x1
	msub x3, x2, x1, x0
	sub x0, x0, 1
	cmp x3, 0
	\branch
	add x0, x2, \value
	ret
	END \function
.endm

MUTUAL tail_ping, 500, b.ne tail_pong
MUTUAL tail_pong, 600, cbnz x3, tail_ping

CALLED away_by_register
	adr x1, tail_leaf
	mov x16, x1
	br x16
END away_by_register

CALLED away_by_memory
	adrp x17, leaf_pointer
	ldr x17, [x17, :lo12:leaf_pointer]
	br x17
END away_by_memory

CALLED away_by_plt
	neg x0, x0
	b labs
END away_by_plt

CALLED away_by_tail_call
	b away_by_register
END away_by_tail_call

/* Both go round as often as the low two bits of n say, back to the very first instruction. */
CALLED own_loop
	sub x0, x0, 1
	tst x0, 3
	b.ne own_loop
	ret
END own_loop

BEGIN own_loop_with_landing
	bti c
	sub x0, x0, 1
	and x1, x0, 3
	cbz x1, 1f
	b own_loop_with_landing
1:	ret
END own_loop_with_landing

/* Its indirect jump looks like a tail call, as it has no frame. */
CALLED own_switch
	ADDRESS x2, .Ltable
	and w1, w0, 3
	ldrb w1, [x2, w1, uxtw]
	adr x2, 1f
	add x1, x2, w1, sxtb 2
	br x1
1:	PAD j
	add w0, w0, 1
2:	PAD j
	mvn w0, w0
3:	PAD j
	ret
4:	PAD j
	mov x0, 44
	ret
END own_switch

	.section .rodata
.Ltable:
	.byte 0, (2b - 1b) / 4, (3b - 1b) / 4, (4b - 1b) / 4

/* Returns its own first four bytes, as they are in memory. */
BEGIN own_landing
	bti c
	adr x0, own_landing
	ldr w0, [x0]
	ret
END own_landing

/* Its entry is its return. */
CALLED short_of_one
	ret
END short_of_one

CALLED short_of_two
	add x0, x0, 1
	ret
END short_of_two

/* Two returns side by side, and no padding before the next function. */
CALLED short_adjacent
	tbz x0, 0, 1f
	mvn x0, x0
	ret
1:	ret
END short_adjacent

/* The last word is data that looks like a return. */
CALLED short_with_pool
	adr x1, 1f
	ldr w0, [x1]
	ret
1:	.word 0xd65f03c0
END short_with_pool

	.data
	.balign 8
leaf_pointer:
	.quad tail_leaf
