/*
 * Instructions that are hard to run anywhere but where they are. Each GROUP folds all that they
 * compute into x19, and has two pages at x20, the second at x23. Stores to shared data always store
 * the same.
 */
#include "macros.inc"

#include <sys/syscall.h>

#define SIGURG 23

.macro GROUP name
	BEGIN \name, .text.\name
	PAD c
	PUSH_FRAME KEPT_SIZE
	KEPT stp
	mov x19, 1
	mov x20, x0
	add x23, x0, x1
	mov x24, 40507
.endm

.macro DONE name
	mov x0, x19
	KEPT ldp
	POP_FRAME KEPT_SIZE
	ret
	END \name
.endm

.macro FOLD value=x0
	madd x19, x19, x24, \value
.endm

.macro FOLD_FLAGS
	mrs x0, nzcv
	add x19, x19, x0, lsr 28
	FOLD
.endm

/* How far an address is from a label, which is the same wherever the program is loaded. */
.macro FOLD_DISTANCE register, label
	ADDRESS x25, \label
	sub x25, x25, \register
	FOLD x25
.endm

.macro FOLD_VECTOR number=0
	.irp half, 0, 1
	mov x0, v\number\().d[\half]
	FOLD
	.endr
.endm

	.section .rodata
	.balign 16
numbers:
	.quad 0x0123456789abcdef, 0x1122334455667788, 0x0f1e2d3c4b5a6978, 0x7766554433221100

	.data
	.balign 16
slot:	.quad 0
counter:
	.quad 0

	.section .tdata, "awT", @progbits
	.balign 8
own:	.quad 0x7151

GROUP address_forms
	/* A tracer that needs a register of its own is likely to take one of these. */
	.irp register, x0, x1, x15, x16, x17, x18, x29, x30
1:	adr \register, 1b
	FOLD_DISTANCE \register, 1b
	adrp \register, numbers
	ldr \register, [\register, :lo12:numbers]
	FOLD \register
	.endr
	.irp distance, 1, -3, 0xfffff, -0x100000
2:	adr x0, . + \distance
	FOLD_DISTANCE x0, 2b
	.endr
	.irp distance, 0x7ff00000, -0x7ff00000
	adrp x0, address_forms + \distance
	adrp x1, address_forms
	sub x0, x0, x1
	FOLD
	.endr
	/* Register 31 is not the stack pointer here. */
	adr xzr, numbers
	adrp xzr, numbers
	mrs x0, tpidr_el0
	add x0, x0, :tprel_lo12:own
	ldr x0, [x0]
	FOLD
DONE address_forms

GROUP literal_forms
	b 1f
	.balign 16
.Lbefore:
	.quad 0xf1e2d3c4b5a69788, 0x8877665544332211
	/* Data that looks like a nop, a return, a branch to itself and a load-exclusive. */
.Ldecoys:
	.word 0xd503201f, 0xd65f03c0, 0x14000000, 0xc85f7c20
1:	.irp place, .Lbefore, .Ldecoys, .Lafter
	.irp load, "ldr w0,", "ldr x0,", "ldrsw x0,"
	mov x0, -1
	\load \place
	FOLD
	.endr
	/* A narrow load clears the rest of the register. */
	.irp register, s0, d0, q0
	movi v0.16b, 0x5a
	ldr \register, \place
	FOLD_VECTOR
	.endr
	prfm pldl1keep, \place
	.endr
	.irp register, x16, x17, x30
	ldr \register, .Lafter
	FOLD \register
	.endr
	ldr xzr, .Lafter
	ldr wzr, .Lafter
	/* Vector 31 is a register like any other, and a vector load changes no general one. */
	.irp register, x0, x16, x17, x30
	mov \register, 77
	.endr
	ldr q31, .Lafter
	ldr d16, .Lbefore
	.irp register, x0, x16, x17, x30
	FOLD \register
	.endr
	FOLD_VECTOR 31
	FOLD_VECTOR 16
	/* A literal is read when the instruction runs, not when it is probed. */
	adr x1, slot
	str x24, [x1]
	ldr x0, slot
	FOLD
	ldr x0, =0x1020304050607080
	FOLD
	b 2f
	.ltorg
	.balign 16
.Lafter:
	.quad 0x0123456789abcdef, 0x7766554433221100
	/* A table, which has no size but that of the jump over it. */
.Ltable:
	.word 0xd65f03c0, 0xd503201f, 0x94000001
2:	adr x1, .Ltable
	ldp w0, w2, [x1, 4]
	FOLD
	FOLD x2
DONE literal_forms

GROUP memory_forms
	mov x26, sp
	ADDRESS x1, numbers
	ldp x2, x3, [x1], 16
	ldrsh x4, [x1, 2]!
	stp x2, x3, [sp, -32]!
	str x4, [sp, 16]
	ldr x0, [sp], 16
	FOLD
	ldp x0, xzr, [sp], 16
	FOLD
	/* The stack pointer, by way of another register. */
	sub x1, sp, 64
	and sp, x1, -64
	stlr x3, [sp]
	ldar x0, [sp]
	FOLD
	mov sp, x26
	st1 {v0.16b, v1.16b}, [x20]
	stnp x2, x3, [x20]
	dc cvau, x20
	prfm pstl1strm, [x20, 8]
	ldr x0, [x20, 8]
	FOLD
DONE memory_forms

/* Shifts into x26 whether the branch fell through. */
.macro DECIDE branch:vararg
	lsl x26, x26, 1
	\branch 8f
	add x26, x26, 1
8:
.endm

GROUP branch_forms
	mov x26, 0
	/* Every condition with every set of flags. */
	mov x27, 15
1:	lsl x0, x27, 28
	msr nzcv, x0
	.irp condition, eq, ne, cs, cc, mi, pl, vs, vc, hi, ls, ge, lt, gt, le, al, nv
	DECIDE b.\condition
	.endr
	FOLD x26
	FOLD_FLAGS
	sub x27, x27, 1
	tbz x27, 63, 1b

	/* No bit, then bits 0, 31, 32 and 63 in turn. */
	ADDRESS x27, .Loperands
	mov x28, 5
2:	ldr x16, [x27], 8
	mov x30, x16
	.irp register, w16, x16, x30, xzr
	DECIDE cbz \register,
	DECIDE cbnz \register,
	.endr
	.irp bit, 0, 31, 32, 63
	DECIDE tbz x16, \bit,
	DECIDE tbnz x30, \bit,
	.endr
	DECIDE tbz wzr, 4,
	FOLD x26
	sub x28, x28, 1
	cbnz x28, 2b

	mov x0, 3
3:	subs x0, x0, 1
	b.ne 3b
	DECIDE b
	.irp register, x0, x16, x17, x30
	adr \register, 4f
	br \register
	add x19, x19, 1
4:	PAD j
	FOLD_DISTANCE \register, 4b
	.endr
	FOLD x26
DONE branch_forms

	.section .rodata
	.balign 8
.Loperands:
	.quad 0, 1, 1 << 31, 1 << 32, 1 << 63

BEGIN return_address
	PAD c
	mov x0, x30
	ret
END return_address

BEGIN return_through_another
	mov x0, x30
	mov x30, 0
	ret x0
END return_through_another

BEGIN tail_direct
	b return_address
END tail_direct

BEGIN tail_indirect
	adr x17, return_address
	br x17
END tail_indirect

.macro CALLS instruction:vararg
	\instruction
9:	FOLD_DISTANCE x0, 9b
.endm

GROUP call_forms
	.irp function, return_address, return_through_another, tail_direct, tail_indirect
	CALLS bl \function
	.endr
	.irp register, x0, x1, x16, x17, x30
	adr \register, return_address
	CALLS blr \register
	.endr
	/* A call changes no register but x30. */
	FOLD_DISTANCE x16, return_address
	FOLD_DISTANCE x17, return_address
	bl 1f
1:	FOLD_DISTANCE x30, 1b
	adr x30, 2f
	ret
	add x19, x19, 1
2:
DONE call_forms

/* Every register is live across each kind of instruction that has to be rewritten. */
GROUP live_forms
	stp x19, x24, [sp, -16]!
	.cfi_adjust_cfa_offset 16
	.irp number, UP_TO_30
	mov x\number, 1000 + \number
	.endr
	cmp x0, x1
	adr xzr, numbers
	adrp xzr, numbers
	ldr xzr, 2f
	ldr q0, 2f
	prfm pldl1keep, 2f
	b.eq 1f
	cbz x5, 1f
	tbnz x5, 40, 1f
	b.ne 1f
1:	b 3f
2:	.quad 1, 2
3:	.irp number, UP_TO_30
	.if \number
	eor x0, x\number, x0, ror 7
	.endif
	.endr
	ldp x19, x24, [sp], 16
	.cfi_adjust_cfa_offset -16
	FOLD
	FOLD_FLAGS
DONE live_forms

GROUP flag_forms
	.irp flags, 0, 0x5, 0xa, 0xf
	mov x1, \flags << 28
	msr nzcv, x1
	adc x19, x19, x24
	csinc x0, x19, x24, ge
	FOLD
	ccmp x19, x24, 9, vs
	FOLD_FLAGS
	.endr
	/* A division that rounds upwards, and leaves the flag of an inexact result. */
	mrs x26, fpcr
	orr x1, x26, 1 << 22
	msr fpcr, x1
	msr fpsr, xzr
	fmov d0, 1.0
	fmov d1, 3.0
	fdiv d0, d0, d1
	fcmp d0, d1
	FOLD_FLAGS
	FOLD_VECTOR
	mrs x0, fpsr
	FOLD
	msr fpcr, x26
DONE flag_forms

GROUP system_forms
	mov x8, SYS_close
	mov x0, -1
	.irp register, x7, x16, x17, x30
	mov \register, 55
	.endr
	cmp x8, x8
	svc 0
	.irp register, x0, x7, x8, x16, x17, x30
	FOLD \register
	.endr
	FOLD_FLAGS
	/* A signal that arrives just as the call returns. */
	mov x8, SYS_gettid
	svc 0
	mov x1, x0
	mov x8, SYS_getpid
	svc 0
	mov x2, SIGURG
	mov x8, SYS_tgkill
	svc 0
	FOLD
	.irp instruction, nop, yield, sev, csdb, isb, "dmb ish", "dsb sy", clrex, bti, xpaclri
	\instruction
	.endr
	mrs x0, cntvct_el0
	mrs x0, ctr_el0
	/* The kernel emulates this one. */
	mrs x0, id_aa64isar0_el1
	FOLD
DONE system_forms

GROUP vector_forms
	ADDRESS x1, numbers
	ld1 {v30.16b, v31.16b}, [x1]
	ld1r {v8.4s}, [x1]
	mov v0.16b, v30.16b
	.irp instruction, "add v0.2d, v0.2d, v31.2d", "mul v0.8h, v0.8h, v8.8h", \
		"ext v0.16b, v0.16b, v30.16b, 3", "tbx v0.16b, {v30.16b, v31.16b}, v0.16b", \
		"ins v0.d[1], x24", "ucvtf v0.4s, v0.4s", "fsqrt v0.4s, v0.4s"
	\instruction
	FOLD_VECTOR
	.endr
DONE vector_forms

/* The bits above the first 128, the predicates and the first-fault register. */
GROUP sve_forms
	ptrue p0.b
	index z0.d, 1, 7
	index z31.d, x24, 3
	setffr
	ptrue p15.b, mul3
	wrffr p15.b
	rev z1.d, z31.d
	mla z0.d, p0/m, z1.d, z31.d
	rdffr p1.b
	cntp x0, p1, p15.b
	FOLD
	st1d z0.d, p0, [x20]
	ld1d z2.d, p0/z, [x20]
	movprfx z3, z2
	eor z3.d, p0/m, z3.d, z1.d
	uaddv d0, p0, z3.d
	FOLD_VECTOR
	whilelo p2.d, xzr, x24
	FOLD_FLAGS
	addvl sp, sp, -1
	str z31, [sp]
	ldr z4, [sp]
	addvl sp, sp, 1
	lastb x0, p0, z4.d
	FOLD
DONE sve_forms

GROUP atomic_forms
	ADDRESS x1, counter
	mov x2, 3
	ldaddal x2, x3, [x1]
	ldar x4, [x1]
	cmp x4, x3
	cinc x19, x19, hi
	stp x19, x24, [x20]
	.irp instruction, "swpal x24, x0,", "ldset x19, x0,", "ldeorb w2, w0,", "ldumaxh w24, w0,", \
		"cas x0, x19,", "casal x0, x19,", "ldapr x0,", "stadd x2,"
	\instruction [x20]
	FOLD
	.endr
	ldp x0, x1, [x20]
	caspal x0, x1, x2, x3, [x20]
	FOLD x1
	ldr x0, [x20]
	FOLD
DONE atomic_forms

/* A store-exclusive may always fail, so nothing here depends on one. */
GROUP exclusive_forms
	stp x19, x24, [x20]
	ldaxr x0, [x20]
	add x1, x0, 1
	sub x1, x1, 1
	stlxr w2, x1, [x20]
	FOLD
	ldxrb w0, [x20]
	stxrb w2, w0, [x20]
	FOLD
	ldxp x0, x1, [x20]
	cbz x1, 1f
	stxp w2, x0, x1, [x20]
1:	FOLD x1
DONE exclusive_forms

.macro SIGNED function, sign, leave:vararg
	BEGIN \function
	\sign
	.cfi_negate_ra_state
	PUSH_FRAME
	xpaclri
	mov x0, x30
	POP_FRAME
	.irp instruction, \leave
	\instruction
	.endr
	END \function
.endm

SIGNED signed_with_a, paciasp, autiasp, ret
SIGNED signed_with_b, pacibsp, autibsp, ret
SIGNED signed_for_retaa, paciasp, retaa
SIGNED signed_for_retab, pacibsp, retab
SIGNED signed_tail_call, paciasp, autiasp, "b signed_with_a"

GROUP signed_forms
	.irp function, signed_with_a, signed_with_b, signed_for_retaa, signed_for_retab, \
		signed_tail_call
	CALLS bl \function
	adr x1, \function
	CALLS blr x1
	.endr
	.irp key, a, b
	adr x1, return_address
	paci\key x1, x24
	CALLS blra\key x1, x24
	adr x16, signed_with_a
	paciz\key x16
	CALLS blra\key\()z x16
	adr x17, 1f
	paci\key x17, sp
	bra\key x17, sp
	add x19, x19, 1
1:	PAD j
	adr x30, 2f
	paciz\key x30
	bra\key\()z x30
	add x19, x19, 1
2:	PAD j
	.endr
	adr x1, return_address
	pacia x1, sp
	CALLS blraa x1, sp
	adr x30, return_address
	paciza x30
	CALLS blraaz x30
	adr x1, return_address
	mov x30, 99
	pacia x1, x30
	CALLS blraa x1, x30
	ADDRESS x1, numbers
	pacdza x1
	ldraa x0, [x1, 8]
	FOLD
DONE signed_forms

BEGIN pad_for_both
	bti jc
	mov x0, x30
	ret
END pad_for_both

/* Each kind of pad, reached in each way that it allows. */
GROUP landing_forms
	.irp function, return_address, pad_for_both, signed_with_a, signed_with_b
	adr x1, \function
	CALLS blr x1
	.irp register, x16, x17
	adr \register, \function
	adr x30, 9f
	CALLS br \register
	.endr
	.endr
	adr x1, pad_for_both
	adr x30, 9f
	CALLS br x1
DONE landing_forms

.macro SKIPPED instruction:vararg
	adr x21, 1f
	adr x22, 2f
1:	\instruction
	add x19, x19, 1
2:
.endm

GROUP skipped_faults
	mov x1, 0
	ADDRESS x2, numbers
	add x3, x20, 12
	SKIPPED ldr x0, [x1], 8
	SKIPPED stp x0, x0, [x2, 16]!
	SKIPPED ldr q0, [x1]
	SKIPPED ldar x0, [x3]
	SKIPPED dc zva, x1
	SKIPPED udf 1
	/* Nothing was written back. */
	FOLD x1
	FOLD_DISTANCE x2, numbers
	/* A branch succeeds, and the fault is at its target. */
	mov x21, 0
	adr x22, 3f
	blr x1
3:	FOLD_DISTANCE x30, 3b
	adr x22, 4f
	br x1
4:
DONE skipped_faults

.macro RETRIED instruction:vararg
	mov x8, SYS_mprotect
	mov x0, x23
	sub x1, x23, x20
	mov x2, 0
	svc 0
	adr x21, 1f
	mov x1, x23
1:	\instruction
	sub x1, x1, x23
	FOLD x1
.endm

GROUP retried_faults
	mov x22, 0
	RETRIED stp x19, x24, [x1], 16
	RETRIED ldr x26, [x1, 8]!
	FOLD x26
	RETRIED ldur q0, [x1, -8]
	mov x0, v0.d[1]
	FOLD
DONE retried_faults
