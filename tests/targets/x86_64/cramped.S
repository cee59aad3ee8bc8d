/*
 * Sites with no room for a jump, and no padding near. Each SHAPE is a function of a number from 0
 * to 3 (%rdi), whose result depends on all its instructions. It is traced without its symbols, since
 * a label would count as a way in.
 */
#include "note.inc"

/* Keeps the shapes further apart than a hop reaches, with bytes that are no padding. */
.macro FENCE size=200
	.fill \size, 1, 0xf4
.endm

.macro SHAPE name, table=shapes
	.section \table, "aw"
	.quad \name
	.text
	FENCE
	BEGIN \name
.endm

.macro SAVE register
	push \register
	.cfi_adjust_cfa_offset 8
.endm

.macro RESTORE register
	pop \register
	.cfi_adjust_cfa_offset -8
.endm

	.globl cramped_start, cramped_end
cramped_start:

BEGIN triple
	lea 1(%rdi,%rdi,2), %rax
	ret
END triple

/* Returns to its caller by way of a pointer, which the tracer only follows once it has seen that. */
	FENCE
BEGIN leap
	mov $triple, %ecx
	jmp *%rcx
END leap

/* ---- Borrowing ---- */

SHAPE borrowing
	SAVE %rbx
	lea 0x1000(%rdi), %rax
	imul $77, %rax, %rax
	add $3, %rax
	test $1, %dil
	jz site_borrowing
	not %rax
site_borrowing:
	RESTORE %rbx
	ret
END borrowing

/* ---- Bypassing ---- */

SHAPE bypassed
	mov %rdi, %rax
	test $1, %dil
	jz site_bypassed
	add $100, %rax
site_bypassed:
	ret
END bypassed

SHAPE lone
	lea 7(%rdi), %rax
	mov %rdi, %rcx
	jrcxz site_lone
	add %rax, %rax
	ret
site_lone:
	ret
END lone

SHAPE far
	mov %rdi, %rax
	cmp $2, %edi
	jae far_cold
	sub $9, %rax
site_far:
	ret
END far
	FENCE 5000
	.type far_cold, @function
far_cold:
	.cfi_startproc
	shl $4, %rax
	jmp site_far
END far_cold

/* What runs on into the site has no room either. */
SHAPE chain
	mov $0x80, %eax
	cmp $1, %edi
	jb 1f
	cmp $1, %edi
	je 2f
	cmp $2, %edi
	je site_chain
	add $0x7f00, %eax
1:	xchg %eax, %edi
2:	cwtl
site_chain:
	ret
END chain

/* ---- Covering ---- */

SHAPE covering
	call triple
site_covering:
	nop
1:	lea 1(%rax,%rax,4), %rax
	sub $1, %edi
	jns 1b
	ret
END covering

SHAPE past_the_end
	mov $0x55, %eax
	test $1, %dil
	jnz 1f
	call triple
site_past_the_end:
	ret
1:	add $0x1234, %eax
	ret
END past_the_end

/* Only two bytes can be had at this entry, and a loop leads to the second. */
SHAPE staged
site_staged:
	xchg %eax, %edi
1:	cwtl
	call keep
	dec %eax
	cmp $-3, %eax
	jg 1b
	mov $0x1000, %ecx
	imul $13, %eax, %eax
	add %ecx, %eax
	ret
END staged
BEGIN keep
	ret
END keep

/* The site's neighbour is a return address at which the tracer comes to need a site of its own. */
SHAPE replanned
	mov $3, %eax
	test $1, %dil
	jz site_replanned
	call leap
	add $0x4321, %eax
site_replanned:
	ret
END replanned

/* ---- Functions that compute where they jump ---- */

SHAPE computing
site_computing:
	SAVE %rbx
	SAVE %rbp
	SAVE %r12
	SAVE %r13
	lea 1f(%rip), %rcx
	lea (%rcx,%rdi,2), %rcx
	xor %eax, %eax
	jmp *%rcx
1:	inc %eax
	inc %eax
	inc %eax
	RESTORE %r13
	RESTORE %r12
	RESTORE %rbp
	RESTORE %rbx
	ret
END computing

/* This one has no frame, but what it adds to its label cannot be negative. */
SHAPE adding
	mov $9, %eax
	cmp $3, %edi
	jb 1f
	lea 0x77(%rdi,%rax), %rax
site_adding:
	ret
1:	lea 2f(%rip), %rcx
	lea (%rdi,%rdi), %edi
	add %rdi, %rcx
	jmp *%rcx
2:	inc %eax
	inc %eax
	ret
END adding

/* The driver's handler skips the load, and so goes on at the site. */
SHAPE faulting, faulting_shapes
	mov $11, %eax
	test $1, %dil
	jz 1f
	jmp 2f
1:	jmp site_faulting
2:	mov 0x100(%rdi), %rax
site_faulting:
	ret
END faulting

	FENCE
cramped_end:
