/* What hand-written aarch64 code shares. */
#include "note.inc"

	.arch armv8.5-a+sve

/* Where an indirect call (c) or jump (j) lands. Only a program that BTI guards needs it. */
.macro PAD kind
#ifdef __ARM_FEATURE_BTI_DEFAULT
	bti \kind
#endif
.endm

.macro ADDRESS register, symbol
	adrp \register, \symbol
	add \register, \register, :lo12:\symbol
.endm

/* Any 64-bit value, with no literal. */
.macro CONSTANT register, value
	movz \register, (\value) & 0xffff
	.irp shift, 16, 32, 48
	.if ((\value) >> \shift) & 0xffff
	movk \register, ((\value) >> \shift) & 0xffff, lsl \shift
	.endif
	.endr
.endm

.macro PUSH_FRAME size=16
	stp x29, x30, [sp, -\size]!
	.cfi_adjust_cfa_offset \size
	.cfi_rel_offset x29, 0
	.cfi_rel_offset x30, 8
.endm

.macro POP_FRAME size=16
	ldp x29, x30, [sp], \size
	.cfi_adjust_cfa_offset -\size
	.cfi_restore x29
	.cfi_restore x30
.endm

#define KEPT_SIZE 160

/* Moves what a function has to keep, with stp or ldp, to or from a frame of KEPT_SIZE bytes. */
.macro KEPT instruction
	\instruction x19, x20, [sp, 16]
	\instruction x21, x22, [sp, 32]
	\instruction x23, x24, [sp, 48]
	\instruction x25, x26, [sp, 64]
	\instruction x27, x28, [sp, 80]
	\instruction d8, d9, [sp, 96]
	\instruction d10, d11, [sp, 112]
	\instruction d12, d13, [sp, 128]
	\instruction d14, d15, [sp, 144]
.endm

#define UP_TO_15 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define UP_TO_30 UP_TO_15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
