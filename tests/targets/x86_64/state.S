/* Loads all that a program can see from `before`, passes a marker, and stores it in `after`. */
#include "note.inc"

/* Offsets in struct state. */
#define FLAGS 120
#define RED_ZONE 128
#define VECTORS 256

#define REGISTERS rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15

.macro VECTOR_STATE instruction, state
	mov components(%rip), %eax
	xor %edx, %edx
	\instruction \state+VECTORS(%rip)
.endm

.macro COPY_RED_ZONE from, to
	lea \from, %rsi
	lea \to, %rdi
	mov $16, %ecx
	rep movsq
.endm

/* The argument lowers the stack pointer, to try each alignment. */
BEGIN cross_marker
	.irp register, rbx, rbp, r12, r13, r14, r15
	push %\register
	.endr
	mov %rsp, saved_stack(%rip)
	sub %rdi, %rsp

	VECTOR_STATE xrstor64, before
	VECTOR_STATE xsave64, before
	COPY_RED_ZONE before+RED_ZONE(%rip), -128(%rsp)
	lea -128(%rsp), %rsp
	push before+FLAGS(%rip)
	popf
	pushf
	pop before+FLAGS(%rip)
	lea 128(%rsp), %rsp
	offset = 0
	.irp register, REGISTERS
	mov before+offset(%rip), %\register
	offset = offset + 8
	.endr

	MARK state, "8@%rsi 8@%rax 8@%rcx 8@%rdx 8@%r11 8@-8(%rsp) 8@-128(%rsp) 8@%xmm15"
	.nops 4

	offset = 0
	.irp register, REGISTERS
	mov %\register, after+offset(%rip)
	offset = offset + 8
	.endr
	lea -128(%rsp), %rsp
	pushf
	pop after+FLAGS(%rip)
	lea 128(%rsp), %rsp
	cld
	COPY_RED_ZONE -128(%rsp), after+RED_ZONE(%rip)
	VECTOR_STATE xsave64, after

	mov saved_stack(%rip), %rsp
	.irp register, r15, r14, r13, r12, rbp, rbx
	pop %\register
	.endr
	ret
END cross_marker

	.lcomm saved_stack, 8
