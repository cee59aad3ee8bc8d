/*
 * Instructions that are hard to run anywhere but where they are. Each GROUP folds all that they
 * compute into %rbx, and has two pages at %r12. Stores to shared data always store the same.
 */
#include "note.inc"

#include <sys/syscall.h>

#define SIGURG 23

.macro GROUP name
	BEGIN \name, .text.\name
	.irp register, rbx, r12, r14, r15, rbp
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rdi, %r12
	mov $1, %ebx
.endm

.macro DONE name
	mov %rbx, %rax
	.irp register, rbp, r15, r14, r12, rbx
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
	ret
	END \name
.endm

.macro FOLD value=%rax
	imul $1000003, %rbx, %rbx
	add \value, %rbx
.endm

/* Carry, parity, adjust, zero and sign. */
.macro FOLD_FLAGS
	lahf
	movzbl %ah, %eax
	FOLD
.endm

/* How far an address is from a label, which is the same wherever the program is loaded. */
.macro FOLD_DISTANCE register, label
	lea \label(%rip), %rdx
	sub \register, %rdx
	FOLD %rdx
.endm

.macro FOLD_VECTOR register=%xmm0
	movups \register, (%r12)
	FOLD (%r12)
	FOLD 8(%r12)
.endm

	.section .rodata
	.balign 32
numbers:
	.quad 0x0123456789abcdef, 0x1122334455667788, 0x0f1e2d3c4b5a6978, 0x7766554433221100
	.quad 0x1020304050607080, 0x0102030405060708
reals:
	.double 1.5, -2.25, 1e10, 0.1

	.data
	.balign 16
slots:
	.zero 64
counter:
	.quad 0
callee_pointer:
	.quad return_address
jump_pointer:
	.quad .Lthrough_rip

	.section .tdata, "awT", @progbits
own:
	.quad 0x7151

GROUP rip_forms
	.irp instruction, "mov numbers(%rip), %rax", "movzbl numbers+1(%rip), %eax", \
		"movswq numbers+2(%rip), %rax", "mov numbers+3(%rip), %ah", \
		"imul $7, numbers(%rip), %rax", "imul $0x12345, numbers(%rip), %eax", \
		"imul $0x1234, numbers(%rip), %ax", "ds add numbers+8(%rip), %rax", \
		"cs xor numbers+16(%rip), %rax", "bsf numbers+24(%rip), %rax", \
		"mulq numbers(%rip)", "popcnt numbers(%rip), %rax", "crc32b numbers(%rip), %eax", \
		"crc32w numbers(%rip), %eax", "mov %fs:own@tpoff, %rax"
	\instruction
	FOLD
	.endr
	/* A kernel swaps rip for a register that the instruction does not use. */
	.irp register, rcx, rdx, rsi, rdi, rbp, r8, r14
	mov %rbx, %\register
	sub numbers(%rip), %\register
	FOLD %\register
	.endr
	.irp instruction, "cmpb $0xef, numbers(%rip)", "cmpw $0xcdef, numbers(%rip)", \
		"cmpl $0x89abcdef, numbers(%rip)", "cmpq $-3, numbers(%rip)", \
		"testb $0x10, numbers(%rip)", "testl $0x10001000, numbers(%rip)"
	\instruction
	setz %al
	movzbl %al, %eax
	FOLD
	.endr
	btl $4, numbers(%rip)
	adc $0, %rbx
	movb $0x12, slots(%rip)
	movw $0x3456, slots+2(%rip)
	movl $0x789abcde, slots+4(%rip)
	movq $-2, slots+8(%rip)
	orw $0x0101, slots+16(%rip)
	pushq numbers+8(%rip)
	popq slots+24(%rip)
	.irp offset, 0, 8, 16, 24
	FOLD slots+\offset(%rip)
	.endr
	lea 0(%rip), %rax
1:	FOLD_DISTANCE %rax, 1b
	lea 2f(%eip), %eax
2:	lea 2b(%rip), %rdx
	sub %edx, %eax
	FOLD
	prefetcht0 numbers(%rip)
	nopw numbers(%rip)
	endbr64
DONE rip_forms

/* Shifts into %rbp whether the branch fell through. */
.macro DECIDE branch:vararg
	lea (%rbp, %rbp), %rbp
	\branch 8f
	lea 1(%rbp), %rbp
8:
.endm

GROUP branch_forms
	xor %ebp, %ebp
	xor %esi, %esi
	/* Comparisons that set and clear every flag. */
1:	lea .Loperands(%rip), %rax
	mov (%rax, %rsi), %al
	cmp $1, %al
	.irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
	DECIDE j\condition
	DECIDE {disp32} j\condition
	.endr
	DECIDE bnd jne
	DECIDE ds je
	FOLD %rbp
	inc %esi
	cmp $4, %esi
	jb 1b

	.irp count, 0, 1, 2, 0x100000000, 0x100000001
	.irp branch, loop, loope, loopne, jrcxz, jecxz, "addr32 loop"
	movabs $\count, %rcx
	test $1, %cl
	DECIDE \branch
	add %rcx, %rbx
	.endr
	FOLD %rbp
	.endr
	mov $5, %ecx
2:	loop 2b

	DECIDE jmp
	DECIDE {disp32} jmp
	lea 3f(%rip), %r11
	jmp *%r11
	inc %ebx
3:	lea 4f(%rip), %rax
	mov %rax, -8(%rsp)
	jmp *-8(%rsp)
	inc %ebx
4:	jmp *jump_pointer(%rip)
	inc %ebx
.Lthrough_rip:
	lea 5f(%rip), %rax
	notrack jmp *%rax
	inc %ebx
5:	FOLD %rbp
DONE branch_forms

	.section .rodata
.Loperands:
	.byte 0, 1, 2, 0x80

BEGIN return_address
	mov (%rsp), %rax
	ret
END return_address

BEGIN return_with_prefix
	mov (%rsp), %rax
	rep ret
END return_with_prefix

BEGIN return_and_pop
	mov (%rsp), %rax
	ret $0x110
END return_and_pop

.macro CALLS instruction:vararg
	\instruction
9:	FOLD_DISTANCE %rax, 9b
.endm

GROUP call_forms
	mov %rsp, %rbp
	lea return_address(%rip), %r11
	mov %r11, 16(%r12)
	mov $2, %ecx
	CALLS call return_address
	CALLS bnd call return_with_prefix
	CALLS call *%r11
	CALLS notrack call *%r11
	CALLS call *callee_pointer(%rip)
	CALLS call *16(%r12)
	CALLS call *(%r12, %rcx, 8)
	sub $0x110, %rsp
	.irp offset, 0, 8, 0x78, 0x100, -8, -16
	mov %r11, \offset(%rsp)
	CALLS call *\offset(%rsp)
	movq $0, \offset(%rsp)
	.endr
	mov %r11, 16(%rsp)
	CALLS call *(%rsp, %rcx, 8)
	CALLS call return_and_pop
	call 1f
1:	pop %rax
	FOLD_DISTANCE %rax, 1b
	lea 2f(%rip), %rax
	push %rax
	ret
2:	enter $16, $0
	leave
	push %rsp
	pop %rsp
	sub %rsp, %rbp
	FOLD %rbp
DONE call_forms

GROUP string_forms
	mov %r12, %rdi
	mov $300, %ecx
	mov $0x41, %eax
	rep stosb
	lea numbers(%rip), %rsi
	mov $4, %ecx
	rep movsq
	rep movsb /* of no bytes */
	movsw
	std
	mov $5, %ecx
	rep movsb
	cld
	FOLD 300(%r12)
	FOLD 328(%r12)
	mov %r12, %rdi
	mov $0xef, %al
	mov $1000, %ecx
	repne scasb
	FOLD %rcx
	lea 290(%r12), %rsi
	mov %r12, %rdi
	repe cmpsb
	FOLD_FLAGS
	FOLD %rcx
	lodsq
	FOLD
DONE string_forms

GROUP locked_forms
	mov counter(%rip), %rcx
	lock addq $3, counter(%rip)
	cmp counter(%rip), %rcx
	adc $0, %rbx
	lock orl $0x10203, slots+32(%rip)
	lock btsw $9, slots+36(%rip)
	FOLD slots+32(%rip)
	mov %rbx, (%r12)
	mov %rbx, %rax
	lock xadd %rax, (%r12)
	lock cmpxchg %rbx, (%r12)
	FOLD
	xchg %rax, 8(%r12)
	mov %rbx, %rcx
	lock cmpxchg16b (%r12)
	FOLD %rdx
	lock incb (%r12)
	mfence
#ifndef EMULATED /* qemu loses the single-step trap that follows it */
	pause
#endif
	FOLD (%r12)
DONE locked_forms

GROUP flag_forms
	.irp flags, 0x202, 0xad7, 0x603, 0x200242
	push $\flags
	popf
	mov %rbx, %rcx
	pushf
	cld
	pop %rax
	FOLD
	.endr
	push $0x202
	popf
	pushf
	popf
	stc
	cmc
	FOLD_FLAGS
	/* The red zone outlives any probe. */
	.irp offset, -8, -64, -128
	mov %rbx, \offset(%rsp)
	.endr
	.irp offset, -8, -64, -128
	FOLD \offset(%rsp)
	.endr
DONE flag_forms

GROUP system_forms
	mov $SYS_close, %eax
	mov $-1, %rdi
	cmp %eax, %eax
	syscall
1:	FOLD
	FOLD %r11
	FOLD_DISTANCE %rcx, 1b
	/* A signal that arrives just as the call returns. */
	mov $SYS_getpid, %eax
	syscall
	mov %eax, %edi
	mov $SYS_gettid, %eax
	syscall
	mov %eax, %esi
	mov $SIGURG, %edx
	mov $SYS_tgkill, %eax
	syscall
2:	FOLD
	FOLD_DISTANCE %rcx, 2b
	rdtsc
DONE system_forms

GROUP sse_forms
	movdqa numbers(%rip), %xmm0
	movaps %xmm0, %xmm9
	.irp instruction, "pshufd $0x1b, numbers+16(%rip), %xmm0", "pshufb numbers(%rip), %xmm0", \
		"palignr $3, numbers(%rip), %xmm0", "pinsrw $2, numbers(%rip), %xmm0", \
		"pinsrq $1, numbers+8(%rip), %xmm0", "movsd reals(%rip), %xmm0", \
		"mulpd reals+16(%rip), %xmm0", "roundsd $1, reals+8(%rip), %xmm0", \
		"cmpltpd reals(%rip), %xmm0", "shufps $0x4e, numbers(%rip), %xmm0"
	\instruction
	FOLD_VECTOR
	.endr
	paddq numbers+16(%rip), %xmm9
	pextrd $1, %xmm9, slots+40(%rip)
	FOLD slots+40(%rip)
	movq numbers(%rip), %mm1
	pshufw $0x39, numbers+8(%rip), %mm2
	paddb %mm1, %mm2
	movq %mm2, %rax
	emms
	FOLD
DONE sse_forms

GROUP avx_forms
	vmovdqa numbers(%rip), %ymm0
	vmovdqu numbers+8(%rip), %ymm12
	.irp instruction, "vpaddq numbers(%rip), %ymm12, %ymm0", \
		"vpshufd $0x1b, numbers(%rip), %ymm0", "vpermq $0x93, numbers(%rip), %ymm0", \
		"vpblendvb %ymm12, numbers(%rip), %ymm0, %ymm0", \
		"vinserti128 $1, numbers+16(%rip), %ymm0, %ymm0", \
		"vbroadcastsd reals(%rip), %ymm0", "vcmpgtpd reals(%rip), %ymm0, %ymm0"
	\instruction
	vextracti128 $1, %ymm0, %xmm1
	vpaddq %xmm0, %xmm1, %xmm1
	vmovq %xmm1, %rax
	FOLD
	.endr
	vextracti128 $1, %ymm12, slots+48(%rip)
	FOLD slots+56(%rip)
	vzeroupper
	rorx $13, numbers(%rip), %rax
	andn numbers+8(%rip), %rax, %rsi
	mov %rbx, %rdx
	mulx numbers(%rip), %rdi, %rax
	.irp register, rax, rsi, rdi
	FOLD %\register
	.endr
DONE avx_forms

GROUP x87_forms
	fldl reals(%rip)
	fildl numbers+4(%rip)
	fldpi
	fmull reals+8(%rip)
	fxch %st(2)
	fdivl reals+24(%rip)
	fcomi %st(1), %st
	FOLD_FLAGS
	faddp
	fmulp
	fwait
	fstpl (%r12)
	FOLD (%r12)
	fnstcw (%r12)
	FOLD (%r12)
DONE x87_forms

.macro SKIPPED instruction:vararg
	lea 1f(%rip), %r14
	lea 2f(%rip), %r15
1:	\instruction
	inc %ebx
2:
.endm

GROUP skipped_faults
	mov %rsp, %rbp
	xor %ecx, %ecx
	SKIPPED mov (%rcx), %rax
	SKIPPED movl $1, numbers(%rip)
	SKIPPED movaps numbers+1(%rip), %xmm0
	SKIPPED call *(%rcx)
	SKIPPED jmp *8(%rcx)
	SKIPPED pushq (%rcx)
	SKIPPED div %ecx
	SKIPPED ud2
	SKIPPED hlt
	sub %rsp, %rbp
	FOLD %rbp
DONE skipped_faults

.macro RETRIED instruction:vararg
	mov $SYS_mprotect, %eax
	lea 4096(%r12), %rdi
	mov $4096, %esi
	xor %edx, %edx
	syscall
	lea 1f(%rip), %r14
	lea numbers(%rip), %rsi
	sub $20, %rdi
	mov $40, %ecx
1:	\instruction
.endm

GROUP retried_faults
	xor %r15d, %r15d
	RETRIED addq $5, 4096(%r12)
	RETRIED add 4096(%r12), %rbx
	RETRIED rep movsb
	FOLD 4090(%r12)
	FOLD 4104(%r12)
	lea return_address(%rip), %rax
	mov %rax, 4200(%r12)
	RETRIED call *4200(%r12)
2:	FOLD_DISTANCE %rax, 2b
DONE retried_faults
