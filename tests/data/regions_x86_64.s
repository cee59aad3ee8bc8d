# Code for unit/x86_64/test_patch_region.c. Case NAME has its site at .LNAME.site, and expects the
# region from .LNAME.start to .LNAME.end, with its hop's jump at .LNAME.hop if that is defined.
#
# nop, push and ret take one byte, xor and dec two, and a mov of a constant five, as a jump does.

.macro function name
	.type \name, @function
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

# Keeps the cases further apart than a hop reaches, with bytes that are no padding.
.macro case name
	.fill 300, 1, 0xf4
	function \name
.endm

.macro labels name, list:vararg
	.irp label, \list
.L\name\().\label:
	.endr
.endm

# A site with room on either side: up to `far`, or from `start` if `end` may not be covered.
.macro between name
	xor %eax, %eax
	labels \name, start
	xor %eax, %eax
	xor %eax, %eax
	labels \name, site
	nop
	labels \name, end
	xor %eax, %eax
	xor %eax, %eax
	labels \name, far
	ret
.endm

.macro case_between name
	case \name
	between \name
	end \name
.endm

# A site of two bytes with a branch target on either side.
.macro cramped name
	jz .L\name\().site
	labels \name, site, start
	xor %eax, %eax
	labels \name, end
	dec %edi
	jnz .L\name\().end
.endm

	.text

# ---- Around the site ----

case long
	push %rbx
	labels long, site, start
	mov $1, %eax
	labels long, end
	ret
end long

case after
	xor %eax, %eax
	labels after, site, start
	nop
	xor %eax, %eax
	mov $1, %eax
	labels after, end
	ret
end after

case before
	xor %eax, %eax
	labels before, start
	xor %eax, %eax
	xor %eax, %eax
	labels before, site
	nop
	labels before, end
	dec %edi
	jnz .Lbefore.end
	ret
end before

case both_sides
	xor %eax, %eax
	labels both_sides, start
	xor %eax, %eax
	labels both_sides, site
	nop
	xor %eax, %eax
	labels both_sides, end
	dec %edi
	jnz .Lboth_sides.end
	ret
end both_sides

case into_padding
	mov $1, %eax
	labels into_padding, site, start
	ret
	labels into_padding, end
end into_padding
	.fill 4, 1, 0xcc

case short_padding
	labels short_padding, start
	mov $1, %eax
	labels short_padding, site
	ret
	labels short_padding, end
end short_padding
	.fill 3, 1, 0xcc

# The nops after this return are run.
case live_nops
	jz .Llive_nops.end
	labels live_nops, start
	mov $1, %eax
	labels live_nops, site
	ret
	labels live_nops, end
	.fill 8, 1, 0x90
	ret
end live_nops

# ---- Hops ----

case hop
	cramped hop
	ret
end hop
	.fill 3, 1, 0x90
	labels hop, hop
	.fill 5, 1, 0x90

case hop_back
	jmp 1f
	labels hop_back, hop
	.fill 5, 1, 0x90
1:	cramped hop_back
	ret
end hop_back

case hop_next_door
	cramped hop_next_door
	ret
end hop_next_door
function neighbour
	ret
end neighbour
	labels hop_next_door, hop
	.fill 5, 1, 0xcc

# A hop goes at most 127 bytes past its own end.
.macro distant_padding name, distance
	case \name
	cramped \name
	.fill .L\name\().end + \distance - 1 - ., 1, 0x53
	ret
	end \name
	labels \name, hop
	.fill 5, 1, 0x90
.endm
	distant_padding hop_furthest, 127
	distant_padding hop_too_far, 128

case hop_no_room
	cramped hop_no_room
	ret
end hop_no_room
	.fill 4, 1, 0x90

case one_byte
	jz .Lone_byte.site
	labels one_byte, site
	nop
1:	dec %edi
	jnz 1b
	ret
end one_byte
	.fill 16, 1, 0x90

# ---- Calls, and other instructions that are particular ----

case call_last
	labels call_last, site, start
	xor %eax, %eax
	call long
	labels call_last, end
	ret
end call_last

case call_avoided
	labels call_avoided, start
	mov $1, %eax
	labels call_avoided, site
	xor %eax, %eax
	labels call_avoided, end
	call long
	ret
end call_avoided

case call_or_hop
	labels call_or_hop, site, start
	xor %eax, %eax
	labels call_or_hop, end
	call long
	ret
end call_or_hop
	labels call_or_hop, hop
	.fill 5, 1, 0x90

.macro begins_with name, instruction:vararg
	case \name
	labels \name, site
	\instruction
	xor %eax, %eax
	xor %eax, %eax
	ret
	end \name
.endm
	begins_with call_first, call *%rax
	begins_with system_call, syscall
	begins_with landing, endbr64
	begins_with breakpoint, int3
	begins_with halt, ud2

# ---- Each way in which control can get to the byte after a site ----

	case_between unreferenced

	case_between by_long_branch
case long_brancher
	jmp .Lby_long_branch.end
end long_brancher

	case_between by_short_branch
function short_brancher
	jmp .Lby_short_branch.end
end short_brancher

	case_between by_address
case address_taker
	lea .Lby_address.end(%rip), %rax
	ret
end address_taker

	case_between by_table
case switcher
	lea .Ltable(%rip), %rax
	ret
end switcher
	.pushsection .rodata
.Ltable:
	.long long - .Ltable, .Lby_table.end - .Ltable
	.popsection

	case_between by_pointer
	.pushsection .data
	.quad .Lby_pointer.end
	.popsection

	case_between by_symbol
	.set second_entry, .Lby_symbol.end

case by_exception
	.cfi_startproc
	.cfi_lsda 0x1b, .Lexceptions
	between by_exception
	.cfi_endproc
end by_exception
	.pushsection .gcc_except_table, "a"
.Lexceptions:
	.byte 0xff, 0xff, 1, 4
	.byte 0, 2, .Lby_exception.end - by_exception, 0
	.popsection

	case_between by_rseq
	.pushsection __rseq_cs, "aw"
	.quad 0, by_rseq, .Lby_rseq.end - by_rseq, long
	.popsection

	case_between by_xray
	.pushsection xray_instr_map, "a"
	.quad .Lby_xray.end - ., 0, 0, 0
	.popsection

# glibc skips a lock prefix in this way.
case into_the_middle
	jz 1f
	labels into_the_middle, site
	lock
1:	addl $1000, (%rdi)
	ret
end into_the_middle

# ---- Code that is read as data ----

case read_aside
	labels read_aside, start
	mov $1, %eax
	labels read_aside, site
	mov $7, %eax
	labels read_aside, end
	ret
end read_aside

case read_refused
	labels read_refused, site
	mov $7, %eax
	ret
end read_refused

case read_padding
	cramped read_padding
	ret
end read_padding
	labels read_padding, hop
	.fill 5, 1, 0x90
.Lconstant:
	.fill 4, 1, 0x90

case reader
	mov .Lread_aside.site + 1(%rip), %eax
	mov .Lread_refused.site + 1(%rip), %eax
	mov .Lconstant(%rip), %eax
	ret
end reader

# ---- Functions whose branch targets cannot all be known ----

case computed
	lea 1f(%rip), %rax
	add %rdi, %rax
	jmp *%rax
1:	xor %eax, %eax
	labels computed, site
	xor %eax, %eax
	xor %eax, %eax
	labels computed_long, site, start
	mov $1, %eax
	labels computed_long, end
	ret
end computed
	.fill 16, 1, 0x90

case undecodable
	labels undecodable, site
	xor %eax, %eax
	xor %eax, %eax
	labels undecodable_long, site, start
	mov $1, %eax
	labels undecodable_long, end
	.byte 0x06
	labels past_undecodable, site
	mov $1, %eax
	ret
end undecodable

	.fill 300, 1, 0xf4
	labels no_function, site
	mov $1, %eax
	ret

# What sdt/sdt.h lays out, here in no function.
	labels marker, site, start
	nop
	labels marker, inside
	.byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0
	labels marker, end
	.byte 0x0f, 0x1f, 0x40, 0x53

# ---- Neighbours ----

case roomy
	labels roomy, site, start
	mov $1, %eax
	labels roomy, end
	labels roomy_next, site, start
	mov $1, %eax
	labels roomy_next, end
	ret
end roomy

case crowded
	labels crowded, site, start
	mov $1, %eax
	labels crowded, alone
	labels crowded_next, site
	nop
	labels crowded, end
	dec %edi
	jnz .Lcrowded.end
	ret
end crowded

# Three sites want hops and a return wants to overflow, with padding for two jumps.
case competing
	cramped first_hopper
	cramped second_hopper
	cramped third_hopper
	jz .Llate_return.site
	labels late_return, site, start
	ret
	labels late_return, end
end competing
	labels second_hopper, hop
	.fill 5, 1, 0x90
	labels first_hopper, hop
	.fill 5, 1, 0x90

# The jump on the return overflows into the padding that a later site would hop to.
case overflow
	jz .Loverflow.site
	jmp 1f
	labels overflow, site, start
	ret
	labels overflow, end
	.fill 3, 1, 0x90
	labels after_overflow, hop
	.fill 5, 1, 0x90
1:	cramped after_overflow
	ret
end overflow

# ---- Groups, for unit/x86_64/test_patch_group.c ----

case lent
	labels lent, lender
	mov $1, %eax
	labels lent, hop
	mov $2, %ecx
	cramped lent
	ret
end lent

# A return that a branch leads to, after an instruction that is long enough for a jump.
.macro shared_return name
	case \name
	labels \name, branch
	test %edi, %edi
	{disp32} jz .L\name\().site
	labels \name, before
	mov $1, %eax
	labels \name, site
	ret
	end \name
.endm
	shared_return bypassed
	shared_return also_called
	shared_return also_in_table
	shared_return also_from_nowhere
	shared_return also_from_sequence
	shared_return also_from_data

case caller
	call .Lalso_called.site
	ret
end caller
	.pushsection .data
	.quad .Lalso_in_table.site
	.popsection
	.fill 300, 1, 0xf4
	jmp .Lalso_from_nowhere.site
case in_sequence
	jmp .Lalso_from_sequence.site
.Lsequence_end:
	ret
end in_sequence
	.pushsection __rseq_cs, "aw"
	.quad 0, in_sequence, .Lsequence_end - in_sequence, long
	.popsection
case with_constants
	lea 1f(%rip), %rax
	ret
1:	jmp .Lalso_from_data.site
end with_constants

case covered
	call long
	labels covered, site
	nop
	labels covered, target
	mov $1, %eax
	labels covered, branch
	{disp32} jz .Lcovered.target
	ret
end covered

# A loop that stayed in relocated code would never let a signal's handler see the program's.
case tight_loop
	call long
	labels tight_loop, site
	nop
1:	jmp 1b
end tight_loop

# This adds a number that may be negative to its label.
case signed_offset
	xor %eax, %eax
	xor %eax, %eax
	labels signed_offset, site
	xor %eax, %eax
	lea 1f(%rip), %rcx
	movslq %edi, %rdi
	add %rdi, %rcx
	jmp *%rcx
1:	ret
end signed_offset

	.fill 300, 1, 0xf4
	.section .note.GNU-stack, "", @progbits
