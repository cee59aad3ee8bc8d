/*
 * Sites that are awkward to patch. Each CASE is a function of the round (%rdi), whose result
 * depends on all that could go wrong. COUNT keeps the tally of hits. Functions are not padded.
 */
#include "note.inc"

#include <sys/syscall.h>

.macro CASE name
	.section cases, "aw"
	.quad .Lname_\name, case_\name
	.section .rodata
.Lname_\name:
	.asciz "\name"
	BEGIN case_\name
.endm

.macro DONE name
	END case_\name
.endm

.macro COUNT
	incq fired(%rip)
.endm

.macro SITE name
	MARK \name, "8@%rdi"
.endm

.macro PUSH_FRAME
	push %rdi
	.cfi_adjust_cfa_offset 8
.endm

.macro POP_FRAME
	pop %rdi
	.cfi_adjust_cfa_offset -8
.endm

/* Tells the driver's handler where the fault must appear to be, and where to go on. */
.macro EXPECT_FAULT at, resume
	lea \at(%rip), %rax
	mov %rax, fault_pc(%rip)
	lea \resume(%rip), %rax
	mov %rax, resume_pc(%rip)
.endm

#include "assembly/catch.inc"

	.data
	.balign 16
cell:	.quad 0x1122334455667788, 0x0102030405060708
callee_pointer:
	.quad return_offset

/* Returns where it was called from, counted from itself: the same in every run. */
BEGIN return_offset
	mov (%rsp), %rax
	lea return_offset(%rip), %rcx
	sub %rcx, %rax
	ret
END return_offset

/* ---- Instructions that must be relocated ---- */

CASE plain
	COUNT
	SITE plain
	lea 7(%rdi,%rdi,2), %rax
	ret
DONE plain

CASE rip_load
	COUNT
	SITE rip_load
	mov cell(%rip), %rax
	ret
DONE rip_load

CASE rip_address
	COUNT
	SITE rip_address
	lea cell+8(%rip), %rax
	mov (%rax), %rax
	ret
DONE rip_address

/* An immediate after the displacement moves the address that it counts from. */
CASE rip_immediate
	COUNT
	SITE rip_immediate
	addl $0x01010101, cell+4(%rip)
	mov cell(%rip), %rax
	ret
DONE rip_immediate

CASE rip_word_immediate
	COUNT
	SITE rip_word_immediate
	addw $0x0101, cell+2(%rip)
	mov cell(%rip), %rax
	ret
DONE rip_word_immediate

CASE rip_locked
	COUNT
	SITE rip_locked
	lock xadd %rdi, cell(%rip)
	mov %rdi, %rax
	ret
DONE rip_locked

CASE rip_vector
	COUNT
	SITE rip_vector
	pshufd $0x1b, cell(%rip), %xmm0
	movq %xmm0, %rax
	ret
DONE rip_vector

CASE push_flags
	COUNT
	cmp $5, %rdi
	SITE push_flags
	pushf
	pop %rax
	and $0xfd5, %eax
	ret
DONE push_flags

CASE system_call
	COUNT
	mov $SYS_getpid, %eax
	SITE system_call
	syscall
	mov %r11, %rax
	and $0x100, %eax /* the trap flag, which single-stepping would leak */
	ret
DONE system_call

CASE call_relative
	COUNT
	SITE call_relative
	call return_offset
	ret
DONE call_relative

CASE call_register
	COUNT
	lea return_offset(%rip), %rax
	SITE call_register
	call *%rax
	add %rdi, %rax
	ret
DONE call_register

CASE call_rip
	COUNT
	SITE call_rip
	call *callee_pointer(%rip)
	ret
DONE call_rip

/* Pushing the return address moves the operand. */
CASE call_stack
	COUNT
	push callee_pointer(%rip)
	.cfi_adjust_cfa_offset 8
	PUSH_FRAME
	SITE call_stack
	call *8(%rsp)
	POP_FRAME
	POP_FRAME
	ret
DONE call_stack

CASE tail_call
	COUNT
	SITE tail_call
	{disp32} jmp return_offset
DONE tail_call

CASE branch_short
	COUNT
	mov $1, %eax
	test $1, %dil
	SITE branch_short
	jz 1f
	add $10, %rax
1:	ret
DONE branch_short

CASE branch_near
	COUNT
	mov $1, %eax
	cmp $5, %rdi
	SITE branch_near
	{disp32} jl 1f
	add $10, %rax
1:	ret
DONE branch_near

/* jrcxz and loop have no long form. */
CASE branch_rcx
	COUNT
	mov $1, %eax
	mov %edi, %ecx
	and $3, %ecx
	SITE branch_rcx
	jrcxz 1f
	add $10, %rax
1:	ret
DONE branch_rcx

CASE loop_to_site
	lea 1(%rdi), %rcx
	add %rcx, fired(%rip)
	xor %eax, %eax
1:	SITE loop_to_site
	inc %eax
	loop 1b
	ret
DONE loop_to_site

CASE after_endbr
	endbr64
	SITE after_endbr
	COUNT
	mov case_after_endbr(%rip), %eax /* the endbr64 itself */
	ret
DONE after_endbr

	.balign 4096
	.skip 4096 - 9, 0xcc /* COUNT takes 7 bytes, so a jump at the site spans two pages */
CASE across_pages
	COUNT
	SITE across_pages
	lea 7(%rdi,%rdi,2), %rax
	ret
DONE across_pages

CASE adjacent
	addq $3, fired(%rip)
	SITE adjacent
	SITE adjacent
	mov %edi, %eax
	SITE adjacent
	add $1000, %eax
	ret
DONE adjacent

/* ---- Bytes after the site that something else lands in ---- */

/* The site and the byte after it are both branch targets, so other instructions have to move. */
CASE hemmed_in
	xor %eax, %eax
	test $1, %dil
	jz 2f
	COUNT
	jmp 1f
1:	SITE hemmed_in
2:	add $10, %rax
	ret
DONE hemmed_in

/* Here a table leads to both, and nothing that can be moved, so no jump of any length fits. */
CASE between_labels
	mov %edi, %ecx
	and $1, %ecx
	sub %rcx, fired(%rip)
	COUNT
	lea .Lboth(%rip), %rdx
	xor %eax, %eax
	jmp *(%rdx,%rcx,8)
.Lat_site:
	SITE between_labels
.Lpast_site:
	add $10, %rax
	ret
DONE between_labels
	.section .data.rel.ro, "aw"
	.balign 8
.Lboth:
	.quad .Lat_site, .Lpast_site

CASE next_function
	COUNT
	call neighbour
	SITE next_function
	ret
DONE next_function
BEGIN neighbour
	lea 100(%rdi), %rax
	ret
END neighbour

CASE jump_table
	mov %edi, %ecx
	and $1, %ecx
	lea .Lrows(%rip), %rdx
	movslq (%rdx,%rcx,4), %rcx
	add %rdx, %rcx
	xor %eax, %eax
	jmp *%rcx
.Lrow_0:
	COUNT
	SITE jump_table
	inc %eax
.Lrow_1:
	add $10, %rax
	ret
DONE jump_table
	.section .rodata
	.balign 4
.Lrows:	.long .Lrow_0 - .Lrows, .Lrow_1 - .Lrows

CASE computed_goto
	mov %edi, %ecx
	and $1, %ecx
	lea .Llabels(%rip), %rdx
	xor %eax, %eax
	jmp *(%rdx,%rcx,8)
.Llabel_0:
	COUNT
	SITE computed_goto
.Llabel_1:
	add $10, %rax
	ret
DONE computed_goto
	.section .data.rel.ro, "aw"
	.balign 8
.Llabels:
	.quad .Llabel_0, .Llabel_1

CASE cold_part
	xor %eax, %eax
	test $1, %dil
	jz case_cold_part.cold
	COUNT
	SITE cold_part
.Lwarm_again:
	add $10, %rax
	ret
DONE cold_part
	.section .text.unlikely, "ax"
	.type case_cold_part.cold, @function
case_cold_part.cold:
	.cfi_startproc
	mov $500, %eax
	jmp .Lwarm_again
END case_cold_part.cold

/* Only the exception table knows that the pad is a target. */
CASE landing_pad
	CATCH landing_pad, .Lmay_throw, .Lreturned, .Lpad
	PUSH_FRAME
.Lmay_throw:
	call throw_if_odd
.Lreturned:
	COUNT
	mov (%rsp), %rdi
	SITE landing_pad
.Lpad:	mov $10, %eax
	POP_FRAME
	ret
DONE landing_pad

/* The unwinder finds the pad only by the original return address. */
CASE unwound_call
	CATCH unwound_call, .Lunwound, .Lnot_unwound, .Lcaught
	PUSH_FRAME
	COUNT
	SITE unwound_call
.Lunwound:
	call throw_if_odd
.Lnot_unwound:
	mov $1, %eax
	jmp 1f
.Lcaught:
	mov $2, %eax
1:	POP_FRAME
	ret
DONE unwound_call

/* ---- Faults after the site. The handler points %rsi at a readable word. ---- */

CASE fault_diverted
	EXPECT_FAULT 1f, 2f
	COUNT
	xor %esi, %esi
	SITE fault_diverted
1:	mov (%rsi), %rax
	add $1000, %rax
	ret
2:	mov $2, %eax
	ret
DONE fault_diverted

CASE fault_retried
	EXPECT_FAULT 1f, 1f
	COUNT
	xor %esi, %esi
	xor %ecx, %ecx
	SITE fault_retried
	inc %ecx
1:	mov (%rsi), %rax
	add %rcx, %rax
	ret
DONE fault_retried

CASE fault_skipped
	EXPECT_FAULT 1f, 2f
	COUNT
	xor %esi, %esi
	xor %eax, %eax
	SITE fault_skipped
1:	mov (%rsi), %eax
2:	add $1000, %rax
	ret
DONE fault_skipped

CASE fault_in_call
	EXPECT_FAULT 1f, 2f
	COUNT
	xor %esi, %esi
	mov %rsp, %rax
	SITE fault_in_call
1:	call *0x100(%rsi)
	ud2
2:	sub %rsp, %rax /* nothing may have been pushed */
	ret
DONE fault_in_call

CASE fault_divide
	EXPECT_FAULT 1f, 2f
	COUNT
	xor %ecx, %ecx
	SITE fault_divide
1:	div %rcx
	add $1000, %rax
	ret
2:	mov $2, %eax
	ret
DONE fault_divide

CASE fault_undefined
	EXPECT_FAULT 1f, 2f
	COUNT
	SITE fault_undefined
1:	ud2
2:	mov $2, %eax
	ret
DONE fault_undefined

CASE own_breakpoint
	EXPECT_FAULT 1f, 1f
	COUNT
	SITE own_breakpoint
	int3
1:	mov $2, %eax
	ret
DONE own_breakpoint
