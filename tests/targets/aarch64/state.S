/* Loads all that a program can see from `before`, passes a marker, and stores it in `after`. */
#include "macros.inc"

/* Offsets in struct state. */
#define NZCV 248
#define FPCR 256
#define FPSR 264
#define THREAD_POINTER 272
#define STACK 280
#define PREDICATES 304
#define VECTORS 848

/* The two stack slots, the general registers as the marker left them, the argument and FPCR. */
#define FRAME 288
#define CROSSED 16
#define SCALABLE 264
#define OWN_FPCR 272

/* cross_marker(scalable): with the registers of SVE, or with those of 128 bits. */
BEGIN cross_marker
	PUSH_FRAME KEPT_SIZE
	KEPT stp
	sub sp, sp, FRAME
	.cfi_adjust_cfa_offset FRAME
	mrs x1, fpcr
	stp x0, x1, [sp, SCALABLE]

	ADDRESS x30, before
	add x1, x30, VECTORS
	add x2, x30, PREDICATES
	cbz x0, 1f
	ldr p0, [x2, 16, mul vl]
	wrffr p0.b
	.irp number, UP_TO_15
	ldr p\number, [x2, \number, mul vl]
	.endr
	.irp number, UP_TO_30, 31
	ldr z\number, [x1, \number, mul vl]
	.endr
	b 2f
1:	.irp number, UP_TO_30, 31
	ldr q\number, [x1, \number * 16]
	.endr
2:	ldp x0, x1, [x30, STACK]
	stp x0, x1, [sp]
	ldp x0, x1, [x30, FPCR]
	msr fpcr, x0
	msr fpsr, x1
	ldr x0, [x30, NZCV]
	msr nzcv, x0
	mrs x0, tpidr_el0
	str x0, [x30, THREAD_POINTER]
	.irp number, UP_TO_30
	ldr x\number, [x30, \number * 8]
	.endr

	MARK state, "8@x1 8@x0 8@x16 8@x17 8@x30 8@[sp] 8@[sp, 8] 8@v31"

	.irp number, UP_TO_30
	str x\number, [sp, CROSSED + \number * 8]
	.endr
	ADDRESS x30, after
	.irp number, UP_TO_30
	ldr x0, [sp, CROSSED + \number * 8]
	str x0, [x30, \number * 8]
	.endr
	mrs x0, nzcv
	mrs x1, fpcr
	stp x0, x1, [x30, NZCV]
	mrs x0, fpsr
	mrs x1, tpidr_el0
	stp x0, x1, [x30, FPSR]
	ldp x0, x1, [sp]
	stp x0, x1, [x30, STACK]

	ldp x0, x1, [sp, SCALABLE]
	msr fpcr, x1
	add x1, x30, VECTORS
	add x2, x30, PREDICATES
	cbz x0, 3f
	.irp number, UP_TO_30, 31
	str z\number, [x1, \number, mul vl]
	.endr
	.irp number, UP_TO_15
	str p\number, [x2, \number, mul vl]
	.endr
	rdffr p0.b
	str p0, [x2, 16, mul vl]
	b 4f
3:	.irp number, UP_TO_30, 31
	str q\number, [x1, \number * 16]
	.endr

4:	add sp, sp, FRAME
	.cfi_adjust_cfa_offset -FRAME
	KEPT ldp
	POP_FRAME KEPT_SIZE
	ret
END cross_marker
