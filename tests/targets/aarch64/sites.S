/*
 * Markers, each before an instruction that is awkward to move. Each CASE is a function of the round
 * (x0), whose result depends on all that could go wrong. COUNT keeps the tally of hits, which is
 * the same for the marker and for that instruction.
 */
#include "macros.inc"

#include <sys/syscall.h>

.macro CASE name
	.section cases, "aw"
	.balign 8
	.quad .Lname_\name, case_\name
	.section .rodata
.Lname_\name:
	.asciz "\name"
	BEGIN case_\name
	PAD c
.endm

.macro DONE name
	END case_\name
.endm

.macro COUNT
	adrp x9, fired
	ldr x10, [x9, :lo12:fired]
	add x10, x10, 1
	str x10, [x9, :lo12:fired]
.endm

.macro SITE name
	MARK \name, "8@x0"
.endm

/* A case that counts once, and then has its site. */
.macro SIMPLE name, instruction:vararg
	COUNT
	SITE \name
	\instruction
.endm

/* Tells the driver's handler where the fault must appear to be, and where to go on. */
.macro EXPECT_FAULT at, resume
	adr x10, \at
	adrp x9, fault_pc
	str x10, [x9, :lo12:fault_pc]
	adr x10, \resume
	adrp x9, resume_pc
	str x10, [x9, :lo12:resume_pc]
.endm

#include "assembly/catch.inc"

	.data
	.balign 16
cell:	.quad 0x1122334455667788, 0x0102030405060708

/* Returns where it was called from, counted from itself: the same in every run. */
BEGIN return_offset
	PAD c
	adr x1, return_offset
	sub x0, x30, x1
	ret
END return_offset

/* ---- Addresses and literals ---- */

CASE plain
	SIMPLE plain, add x0, x0, x0, lsl 1
	ret
DONE plain

CASE address
	SIMPLE address, adr x16, cell + 3
	ldr x0, [x16]
	ret
DONE address

CASE page
	SIMPLE page, adrp x17, cell
	ldr x0, [x17, :lo12:cell]
	ret
DONE page

.macro POOL
	.balign 16
1:	.quad 0xf1e2d3c4b5a69788, 0x0123456789abcdef
.endm

CASE literal_word
	SIMPLE literal_word, ldr w0, 1f
	ret
	POOL
DONE literal_word

CASE literal_signed
	SIMPLE literal_signed, ldrsw x0, 1f
	ret
	POOL
DONE literal_signed

CASE literal_vector
	SIMPLE literal_vector, ldr q0, 1f
	addp d0, v0.2d
	fmov x0, d0
	ret
	POOL
DONE literal_vector

CASE literal_prefetch
	SIMPLE literal_prefetch, prfm pldl1keep, 1f
	ret
	POOL
DONE literal_prefetch

CASE literal_changing
	adr x1, cell
	str x0, [x1, 8]
	SIMPLE literal_changing, ldr x0, cell + 8
	ret
DONE literal_changing

/* ---- Calls and branches ---- */

CASE system_call
	mov x8, SYS_sched_yield
	SIMPLE system_call, svc 0
	add x0, x0, x8
	ret
DONE system_call

CASE call_relative
	PUSH_FRAME
	SIMPLE call_relative, bl return_offset
	POP_FRAME
	ret
DONE call_relative

CASE call_register
	PUSH_FRAME
	adr x16, return_offset
	SIMPLE call_register, blr x16
	POP_FRAME
	ret
DONE call_register

/* Setting the return address overwrites the target. */
CASE call_link_register
	PUSH_FRAME
	adr x30, return_offset
	SIMPLE call_link_register, blr x30
	POP_FRAME
	ret
DONE call_link_register

CASE tail_call
	SIMPLE tail_call, b return_offset
DONE tail_call

CASE tail_call_register
	adr x17, return_offset
	SIMPLE tail_call_register, br x17
DONE tail_call_register

CASE return
	SIMPLE return, ret
DONE return

/* These reach 1 MB or 32 kB, which is less than the way to a trampoline may be. */
.macro BRANCH name, branch:vararg
	and x1, x0, 3
	cmp x0, 5
	SIMPLE \name, \branch 1f
	add x0, x0, 100
1:	ret
.endm

CASE branch_on_flags
	BRANCH branch_on_flags, b.lt
DONE branch_on_flags

CASE branch_on_zero
	BRANCH branch_on_zero, cbz w1,
DONE branch_on_zero

CASE branch_on_bit
	BRANCH branch_on_bit, tbnz x1, 1,
DONE branch_on_bit

CASE loop_to_site
	add x1, x0, 1
	adrp x9, fired
	ldr x10, [x9, :lo12:fired]
	add x10, x10, x1
	str x10, [x9, :lo12:fired]
1:	SITE loop_to_site
	sub x1, x1, 1
	cbnz x1, 1b
	ret
DONE loop_to_site

CASE jump_table
	and x1, x0, 1
	adr x2, 1f
	add x2, x2, x1, lsl 4
	SIMPLE jump_table, br x2
	.balign 16
1:	PAD j
	add x0, x0, 100
	.balign 16
	PAD j
	ret
DONE jump_table

CASE signed_return
	SIMPLE signed_return, paciasp
	autiasp
	ret
DONE signed_return

/* With any size of page, the marker ends one and the instruction begins the next. */
	.balign 65536
	.skip 65536 - 6 * 4
CASE across_pages
	COUNT
#ifndef __ARM_FEATURE_BTI_DEFAULT
	nop /* in place of the pad */
#endif
	SITE across_pages
	adrp x1, cell
	ldr x0, [x1, :lo12:cell]
	ret
DONE across_pages

/* The unwinder finds the pad only by the original return address. */
CASE unwound_call
	CATCH unwound_call, .Lunwound, .Lnot_unwound, .Lcaught
	PUSH_FRAME
	COUNT
	SITE unwound_call
.Lunwound:
	bl throw_if_odd
.Lnot_unwound:
	mov x0, 1
	b 1f
.Lcaught:
	PAD j
	mov x0, 2
1:	POP_FRAME
	ret
DONE unwound_call

/* ---- Faults after the site ---- */

CASE fault_diverted
	EXPECT_FAULT 1f, 2f
	COUNT
	mov x1, 0
	SITE fault_diverted
1:	ldr x0, [x1]
	add x0, x0, 1000
	ret
2:	mov x0, 2
	ret
DONE fault_diverted

/* The handler points x1 at a readable word. */
CASE fault_retried
	EXPECT_FAULT 2f, 1f
	mov x1, 0
1:	COUNT
	SITE fault_retried
2:	ldr x2, [x1]
	add x0, x0, x2
	ret
DONE fault_retried

CASE fault_undefined
	EXPECT_FAULT 1f, 2f
	COUNT
	SITE fault_undefined
1:	udf 1
2:	mov x0, 2
	ret
DONE fault_undefined

CASE fault_privileged
	EXPECT_FAULT 1f, 2f
	COUNT
	SITE fault_privileged
1:	mrs x0, sctlr_el1
2:	mov x0, 2
	ret
DONE fault_privileged

CASE own_breakpoint
	EXPECT_FAULT 1f, 2f
	COUNT
	SITE own_breakpoint
1:	brk 0
2:	mov x0, 2
	ret
DONE own_breakpoint
