/*
 * long sum(long a, long b) as gcc describes a preserve_none function: its parameters arrive in r12
 * and r13, and nothing but their locations says so. LEVEL is that of optimisation, 0 or 2.
 */
#define TEXT(x) #x
#define PRODUCER(level) .ascii "GNU C17 -O"; .asciz TEXT(level)

	.file 1 "preserve_none.c"
	.text
	.globl sum
	.type sum, @function
sum:	.cfi_startproc
	.loc 1 1
#if LEVEL == 0
	mov %r12, -8(%rsp)
	mov %r13, -16(%rsp)
#endif
	.loc 1 2
	lea (%r12, %r13), %rax
	ret
	.cfi_endproc
.Lend:	.size sum, . - sum

	.globl main
	.type main, @function
main:	push %r12
	push %r13
	mov $21, %r12d
	mov $22, %r13d
	call sum
	sub $43, %eax
	pop %r13
	pop %r12
	ret
	.size main, . - main

	/* Each is a code, a tag, whether there are children, and pairs of attribute and form. */
	.section .debug_abbrev
.Labbreviations:
	/* a unit: producer, language, low_pc, high_pc, stmt_list */
	.byte 1, 0x11, 1, 0x25, 0x08, 0x13, 0x0b, 0x11, 0x01, 0x12, 0x01, 0x10, 0x17, 0, 0
	/* a base type: name, byte_size, encoding */
	.byte 2, 0x24, 0, 0x03, 0x08, 0x0b, 0x0b, 0x3e, 0x0b, 0, 0
	/* a function: name, type, low_pc, high_pc, frame_base */
	.byte 3, 0x2e, 1, 0x03, 0x08, 0x49, 0x13, 0x11, 0x01, 0x12, 0x01, 0x40, 0x18, 0, 0
	/* a parameter: name, type, location */
	.byte 4, 0x05, 0, 0x03, 0x08, 0x49, 0x13, 0x02, 0x18, 0, 0
	.byte 0

	.macro parameter name, register, slot
	.byte 4
	.asciz "\name"
	.long .Llong - .Lunit
#if LEVEL == 0
	.byte 2, 0x91 /* DW_OP_fbreg */
	.sleb128 \slot
#else
	.byte 1, 0x50 + \register /* DW_OP_regN */
#endif
	.endm

	.section .debug_info
.Lunit:	.long .Lunit_end - .Lunit - 4
	.short 4
	.long .Labbreviations
	.byte 8

	.byte 1
	PRODUCER(LEVEL)
	.byte 0x0c /* C99 */
	.quad sum, .Lend
	.long .Llines

.Llong:	.byte 2
	.asciz "long"
	.byte 8, 0x05 /* signed */

	.byte 3
	.asciz "sum"
	.long .Llong - .Lunit
	.quad sum, .Lend
	.byte 1, 0x9c /* DW_OP_call_frame_cfa */
	parameter a, 12, -16
	parameter b, 13, -24
	.byte 0, 0
.Lunit_end:

	.section .debug_line
.Llines:

	.section .note.GNU-stack, "", @progbits
