/*
 * The routines that trampolines share. They are data here, and run as a copy in the target.
 *
 * The monitor may take a thread out at any instruction and have it start the hit again, so every
 * step can be repeated. shm/ring_writer.c appends in the same way, in C.
 */
#include <asm/unistd.h>

#include "jit/partial_io.h"
#include "runtime/x86_64/frame.h"
#include "shm/layout.h"

#define FUTEX_WAIT 0
#define FUTEX_TID_MASK 0x3fffffff
#define SIG_SETMASK 2
#define SIGURG 23
#define EFAULT 14
#define EINVAL 22

/* The kernel keeps twice this much free for the first thread's stack to grow into. */
#define FIRST_STACK_REACH (64 << 20)

#define NEEDED FRAME_RECORD(%rsp)
#define SEEN_IF_READABLE FRAME_SPARE(%rsp)

.macro label name
	.globl runtime_\name
	.hidden runtime_\name
runtime_\name:
.endm

/* Steps %rsi through a window of slots, and goes to `found` if one has the key in %r11. */
.macro search_window found
	lea INDEX_WINDOW << SLOT_SHIFT(%rsi), %rax
.Lnext_slot\@:
	cmp %r11, SLOT_KEY(%rsi)
	je \found
	add $1 << SLOT_SHIFT, %rsi
	cmp %rax, %rsi
	jb .Lnext_slot\@
.endm

/* Puts in %rax the offset of the entry for the address in %rsi, as known_pages_entry() does. */
.macro known_pages_entry
	mov %rsi, %rax
	shr $KNOWN_PAGES_BITS, %rax
	xor %rsi, %rax
	shr $KNOWN_SPAN_SHIFT - 3, %rax
	and $((1 << KNOWN_PAGES_BITS) - 1) << 3, %eax
.endm

/*
 * Goes on if the page of the address in %rsi is readable, and otherwise to `unreadable`. The link
 * is in %rdi. Changes %rax and %r11.
 */
.macro need_page unreadable
	known_pages_entry
	mov LINK_KNOWN_PAGES(%rdi, %rax), %r11
	mov %esi, %eax
	shr $KNOWN_PAGE_SHIFT, %eax
	bt %ax, %r11w
	jnc .Lask\@
	xor %rsi, %r11
	shr $KNOWN_SPAN_SHIFT, %r11
	jz .Lknown\@
.Lask\@:
	lea .Lanswered\@(%rip), %rax
	jmp .Lask_about_page
.Lanswered\@:
	jc \unreadable
.Lknown\@:
.endm

	.section .rodata
	.balign 16
label start

/*
 * Makes the calls for the rest of a transfer. It comes first and must not change, as a thread
 * can still be in it when a later attach writes these routines anew.
 */
label partial_io
	syscall
label partial_io_first_returned
	mov %rax, PARTIAL_IO_FIRST(%rsp)
	cmp PARTIAL_IO_WHOLE_FIRST(%rsp), %rax
	jne 1f
	mov PARTIAL_IO_SECOND_ARGUMENTS(%rsp), %rsi
	mov PARTIAL_IO_SECOND_ARGUMENTS + 8(%rsp), %rdx
	mov PARTIAL_IO_NUMBER(%rsp), %rax
	syscall
label partial_io_second_returned
	mov %rax, PARTIAL_IO_SECOND(%rsp)
1:	mov PARTIAL_IO_DONE(%rsp), %rax
.irp result, PARTIAL_IO_FIRST, PARTIAL_IO_SECOND
	xor %ecx, %ecx
	cmp \result(%rsp), %rcx
	cmovl \result(%rsp), %rcx		/* an error adds nothing */
	add %rcx, %rax
.endr
	mov PARTIAL_IO_ARGUMENTS + 8(%rsp), %rsi
	mov PARTIAL_IO_ARGUMENTS + 16(%rsp), %rdx
	mov PARTIAL_IO_ARGUMENTS + 24(%rsp), %r10
	mov PARTIAL_IO_WAY_BACK(%rsp), %rcx
	lea PARTIAL_IO_SIZE(%rsp), %rsp
label partial_io_unframed
	jmp *%rcx
label partial_io_end

/*
 * Finds the thread's ring and makes room for NEEDED bytes. It takes the header in %rdi, the
 * thread's key in %r11, and that key's first slot in %rsi. It returns with the slot in %rsi, the
 * ring in %r10 and 0 in %rax; or with a counter in %rax that the caller adds the dropped records
 * to.
 */
label find_ring
	mov REGION_SOLE_SLOT(%rdi), %rax
	test %rax, %rax
	cmovnz %rax, %rsi
	jnz .Lhave_slot
	search_window .Lhave_slot

	/* It shares its thread pointer, or has changed it, or has no ring yet. */
	mov $__NR_gettid, %eax
	syscall
	mov %rax, %r11
	mov .Lmultiplier(%rip), %rsi
	imul %r11, %rsi
	mov REGION_INDEX(%rdi), %rcx
	shr %cl, %rsi
	and $~INDEX_SHIFT_MASK, %rcx
	shl $SLOT_SHIFT, %rsi
	add %rcx, %rsi
	search_window .Lhave_slot
	jmp runtime_ring_doorbell

.Lhave_slot:
	mov SLOT_RING(%rsi), %r10
	mov %rsi, FRAME_SPARE(%rsp)
.Lmake_room:
	mov FRAME_SPARE(%rsp), %rsi
	movq $0, RING_LIMIT(%r10)
	mov SLOT_MASK(%rsi), %r8
	test %r8, %r8
	jz .Linert
	lea 8(%r8), %r11			/* the ring's size */
	mov NEEDED, %rax
	add $RECORD_SIZE, %rax
	cmp %r11, %rax
	ja .Lask_for_more

	mov RING_HEAD(%r10), %rdx
	and %rdx, %r8				/* the position in the ring */
	mov SLOT_DATA(%rsi), %rcx
	add %r8, %rcx				/* and its address */
	mov %r11, %rsi
	add RING_TAIL(%r10), %rsi
	sub %rdx, %rsi				/* free bytes */
	sub %r8, %r11				/* bytes to the ring's end */
	mov RING_LOST(%r10), %r8
	cmp RING_LOST_NOTED(%r10), %r8
	jne 1f
	sub $RECORD_SIZE, %rax
1:	cmp %r11, %rax
	ja .Lwrap
	cmp %rsi, %rax
	ja .Lfull
	cmp RING_LOST_NOTED(%r10), %r8
	jne .Lnote_loss

	cmp %r11, %rsi
	cmova %r11, %rsi
	add %rdx, %rsi
	mov %rsi, RING_LIMIT(%r10)
	mov FRAME_SPARE(%rsp), %rsi
	xor %eax, %eax
	jmp *%r9

.Lnote_loss:
	movl $RECORD_LOSS, (%rcx)
	movl $RECORD_SIZE, 4(%rcx)
	mov %r8, 8(%rcx)
	addq $RECORD_SIZE, RING_HEAD(%r10)
	mov %r8, RING_LOST_NOTED(%r10)
	jmp .Lmake_room

.Lwrap:
	cmp %rsi, %r11
	ja .Lfull
	movl $RECORD_PAD, (%rcx)
	mov %r11d, 4(%rcx)
	add %r11, RING_HEAD(%r10)
	jmp .Lmake_room

.Lfull:
	cmp RING_ASK_FROM(%r10), %rdx
	jae .Lask_for_more
	cmpl $1, REGION_WAIT_FOR_ROOM(%rdi)
	jne .Ldrop
	testl $FUTEX_TID_MASK, REGION_ALIVE(%rdi)
	jz .Linert
	mov REGION_READER(%rdi), %eax
	cmp RING_TID(%r10), %eax
	je .Ldrop
	cmp $READER_STUCK, %eax
	je .Ldrop
	mov %r10, %r8
	mov %rdi, FRAME_SCRATCH(%rsp)
	lea RING_WAITING(%r10), %rdi
	mov $1, %edx
	mov %edx, (%rdi)
	mov $FUTEX_WAIT, %esi
	lea .Lroom_timeout(%rip), %r10
	mov $__NR_futex, %eax
	syscall
	mov %r8, %r10
	mov FRAME_SCRATCH(%rsp), %rdi
	jmp .Lmake_room

.Lask_for_more:
	movl $1, RING_HAS_ASKED(%r10)
	jmp runtime_ring_doorbell
.Ldrop:
	lea RING_LOST(%r10), %rax
	jmp *%r9
.Linert:
	lea FRAME_SCRATCH(%rsp), %rax
	and $-8, %rax
	jmp *%r9

/*
 * A fault costs the program its handler if the signal is blocked or ignored. So the kernel is asked
 * whether a page is readable: it reads a signal set before it finds that the request is not valid.
 * Any other refusal is a seccomp filter's, and then the page is tried.
 *
 * This serves need_page, and goes back to %rax with the carry set if the page is not readable.
 */
.Lask_about_page:
	cmp $1 << KNOWN_PAGE_SHIFT, %rsi	/* most bad pointers are NULL and its members */
	jb 2f
	mov %rax, FRAME_SPARE(%rsp)
	mov %rdi, FRAME_SCRATCH(%rsp)
	mov %rdx, FRAME_SCRATCH + 8(%rsp)
	mov %rcx, FRAME_SCRATCH + 16(%rsp)
	mov %r10, FRAME_SCRATCH + 24(%rsp)
	mov %esi, %edi
	and $7, %edi				/* the low bits wait in the request, */
	sub %rdi, %rsi				/* since a set is a whole word */
	not %edi
	xor %edx, %edx
	mov $8, %r10d
	mov $__NR_rt_sigprocmask, %eax
	syscall
	not %edi
	add %rdi, %rsi
	mov FRAME_SCRATCH(%rsp), %rdi
	cmp $-EFAULT, %rax
	stc
	je 1f

	known_pages_entry
	mov LINK_KNOWN_PAGES(%rdi, %rax), %r11
	mov %rsi, %rdx
	xor %dx, %dx				/* an entry with no pages */
	mov %r11, %rcx
	xor %rsi, %rcx
	shr $KNOWN_SPAN_SHIFT, %rcx
	cmovnz %rdx, %r11
	mov %esi, %ecx
	shr $KNOWN_PAGE_SHIFT, %ecx
	bts %cx, %r11w
	mov %r11, LINK_KNOWN_PAGES(%rdi, %rax)
	clc
1:	mov FRAME_SCRATCH + 8(%rsp), %rdx
	mov FRAME_SCRATCH + 16(%rsp), %rcx
	mov FRAME_SCRATCH + 24(%rsp), %r10
	mov FRAME_SPARE(%rsp), %rax
2:	jmp *%rax

/*
 * Sets the carry unless the bytes from %rax up to %rax + %rcx are readable. The link is in %rdi.
 * Keeps %rax and %rdx.
 */
label check_load
	mov %rax, %rsi
	need_page .Lunreadable
	lea (%rsi, %rcx), %rax
	xor %rsi, %rax
	shr $KNOWN_PAGE_SHIFT, %rax
	jnz 1f
	mov %rsi, %rax
	clc
	jmp *%r9
1:	add %rcx, %rsi
	need_page 2f
	sub %rcx, %rsi
	mov %rsi, %rax
	clc
	jmp *%r9
2:	sub %rcx, %rsi
.Lunreadable:
	mov %rsi, %rax
	stc
	jmp *%r9

/*
 * These copy at most %rdx bytes from %rax to a data field at %r8, and step %r8 past it. The link is
 * in %rdi. If memory is not readable they set the carry instead, with the address in %rax. A word
 * is only read whole if it ends in the page where it starts.
 */
.macro copy_data ends_at_nul
	mov %rax, %rsi
	xor %ecx, %ecx
	test %rdx, %rdx
	jz .Lcopied
1:	need_page .Lcut_short
2:	mov %esi, %eax
	and $4095, %eax
	cmp $4096 - 8, %eax
	ja 4f
	mov (%rsi), %rax
	mov %rax, 8(%r8, %rcx)
.if \ends_at_nul
	mov %rax, %r11
	not %r11
	sub .Llow_bits(%rip), %rax
	and %r11, %rax
	and .Lhigh_bits(%rip), %rax		/* its lowest bit is in the first NUL */
	jnz .Lnul_in_word
.endif
	add $8, %rsi
	add $8, %rcx
3:	cmp %rdx, %rcx
	jae .Lcopied
	test $4095, %esi
	jnz 2b
	jmp 1b
4:	movzbl (%rsi), %eax
	mov %al, 8(%r8, %rcx)
.if \ends_at_nul
	test %eax, %eax
	jz .Lcopied
.endif
	inc %rsi
	inc %rcx
	jmp 3b
.endm

label copy_bytes
	copy_data 0
label copy_string
	copy_data 1
.Lnul_in_word:
	bsf %rax, %rax
	shr $3, %eax
	add %rax, %rcx
.Lcopied:
	cmp %rdx, %rcx
	cmova %rdx, %rcx
	mov %rcx, (%r8)
	add $8 + 7, %rcx
	and $-8, %rcx
	add %rcx, %r8				/* which clears the carry */
	jmp *%r9

/* The byte past the longest string is only there to show that the string is cut. */
.Lcut_short:
	cmp LINK_STRING_SIZE(%rdi), %rcx
	jb .Lunreadable
	mov %rdx, %rcx
	jmp .Lcopied

/*
 * Copies at most %rdx bytes of the stack to %r8, and then their count, and steps %r8 past both. The
 * first thread's stack ends at %rdi, and C libraries put the thread pointer, %rax, above others.
 *
 * Any other stack can end anywhere, so the kernel is asked about each page. Such stacks come and
 * go, and the answer is only kept for pages that reach up to the thread pointer.
 */
label copy_stack
	lea FRAME_SIZE(%rsp), %rsi
	sub %rsi, %rax
	cmp %rdx, %rax
	cmovb %rax, %rdx
	sub %rsi, %rdi
	cmp %rdx, %rdi
	cmovb %rdi, %rdx
	cmp $FIRST_STACK_REACH, %rdi
	jb .Lreadable
	mov RING_STACK_SEEN(%r10), %rcx
	cmp %rcx, %rax
	jbe .Lreadable

	mov %rax, %rdi
	sub %rdx, %rdi
	cmp %rcx, %rdi				/* does the copy reach what has been seen? */
	cmova %rcx, %rax
	mov %rax, SEEN_IF_READABLE
	mov %r10, FRAME_SCRATCH(%rsp)
	add %rsi, %rdx
	mov %rdx, FRAME_SCRATCH + 8(%rsp)
	add $4095, %rsi
	and $-4096, %rsi
	mov $-1, %edi
	xor %edx, %edx
	mov $8, %r10d
1:	cmp FRAME_SCRATCH + 8(%rsp), %rsi
	jae 2f
	mov $__NR_rt_sigprocmask, %eax
	syscall
	cmp $-EINVAL, %rax
	jne 3f
	add $4096, %rsi
	jmp 1b
2:	mov FRAME_SCRATCH + 8(%rsp), %rsi
	mov FRAME_SCRATCH(%rsp), %r10
	mov SEEN_IF_READABLE, %rax
	mov %rax, RING_STACK_SEEN(%r10)
3:	mov FRAME_SCRATCH(%rsp), %r10
	mov %rsi, %rdx
	lea FRAME_SIZE(%rsp), %rsi
	sub %rsi, %rdx

	/* The direction flag is the program's, so see which way it goes. */
.Lreadable:
	and $-8, %rdx
	mov %rsp, %rdi
	scasb
	cmp %rsp, %rdi
	mov %r8, %rdi
	ja 1f
	lea -1(%rsi, %rdx), %rsi
	lea -1(%rdi, %rdx), %rdi
1:	mov %rdx, %rcx
	rep movsb
	mov %rdx, (%r8, %rdx)
	lea 8(%r8, %rdx), %r8
	jmp *%r9

/*
 * Stops for the monitor without a trap: the thread sends itself a signal that is harmless if the
 * monitor is gone. The monitor takes it out of here, so the rest only runs in that case.
 */
label ring_doorbell
	mov $SIG_SETMASK, %edi
	lea .Lall_but_doorbell(%rip), %rsi
	lea FRAME_TICKS(%rsp), %rdx
	mov $8, %r10d
	mov $__NR_rt_sigprocmask, %eax
	syscall
label doorbell_masked
	mov $__NR_gettid, %eax
	syscall
	mov %eax, %esi
	mov $__NR_getpid, %eax
	syscall
	mov %eax, %edi
	mov $SIGURG, %edx
	mov $DOORBELL_TRIES, %r8d
1:	mov $__NR_tgkill, %eax
	syscall
label doorbell_rung
	test %rax, %rax
	jnz 2f
	dec %r8d
	jnz 1b
2:	mov %rax, %r8
	mov $SIG_SETMASK, %edi
	lea FRAME_TICKS(%rsp), %rsi
	xor %edx, %edx
	mov $__NR_rt_sigprocmask, %eax
	syscall
label doorbell_end
	/* If a seccomp filter has refused the signal, a trap is the only way left. */
	test %r8, %r8
	jz .Linert
	int3
	jmp .Linert

	.balign 8
.Lmultiplier:
	.quad KEY_MULTIPLIER
.Llow_bits:
	.quad 0x0101010101010101
.Lhigh_bits:
	.quad 0x8080808080808080
.Lall_but_doorbell:
	.quad ~(1 << (SIGURG - 1))
.Lroom_timeout:
	.quad 0, 20000000
label end

	.section .note.GNU-stack, "", @progbits

/* One object without this note would turn the shadow stack off for the whole host. */
#include <cet.h>
