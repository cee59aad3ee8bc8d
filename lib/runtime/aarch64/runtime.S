/*
 * The routines that trampolines share. They are data here, and run as a copy in the target.
 *
 * The monitor may take a thread out at any instruction and have it start the hit again, so every
 * step can be repeated. shm/ring_writer.c appends in the same way, in C.
 */
#include <asm/unistd.h>

#include "runtime/aarch64/frame.h"
#include "jit/partial_io.h"
#include "shm/layout.h"

#define FUTEX_WAIT 0
#define FUTEX_TID_MASK 0x3fffffff
#define CLOCK_MONOTONIC 1
#define SIG_SETMASK 2
#define SIGURG 23
#define EFAULT 14
#define EINVAL 22
#define STREAMING_CONTROL s3_3_c4_c2_2

/* The kernel keeps twice this much free for the first thread's stack to grow into. */
#define FIRST_STACK_REACH (64 << 20)

/* The top byte of a pointer is a tag. */
#define UNTAGGED 0x00ffffffffffffff

#define NEEDED [sp, #FRAME_RECORD]

	.arch_extension sve

.macro label name
	.globl runtime_\name
	.hidden runtime_\name
runtime_\name:
.endm

/* Steps x9 through a window of slots, and goes to `found` if one has the key in x1. */
.macro search_window found
	add x2, x9, #INDEX_WINDOW << SLOT_SHIFT
.Lnext_slot\@:
	ldr x0, [x9, #SLOT_KEY]
	cmp x0, x1
	b.eq \found
	add x9, x9, #1 << SLOT_SHIFT
	cmp x9, x2
	b.lo .Lnext_slot\@
.endm

/*
 * For the address in x4: puts the link plus known_pages_entry() in x3, that entry in x6, the
 * address without its tag in x7, and its page's number within the entry in x8.
 */
.macro known_pages_entry
	and x7, x4, #UNTAGGED
	eor x3, x7, x7, lsr #KNOWN_PAGES_BITS
	ubfx x3, x3, #KNOWN_SPAN_SHIFT, #KNOWN_PAGES_BITS
	add x3, x13, x3, lsl #3
	ldr x6, [x3, #LINK_KNOWN_PAGES]
	ubfx x8, x7, #KNOWN_PAGE_SHIFT, #KNOWN_SPAN_SHIFT - KNOWN_PAGE_SHIFT
.endm

/*
 * Goes on if the page of the address in x4 is readable, and otherwise to `unreadable`. Changes x3
 * and x5 to x8.
 */
.macro need_page unreadable
	known_pages_entry
	lsr x8, x6, x8
	eor x6, x6, x7
	lsr x6, x6, #KNOWN_SPAN_SHIFT
	tbz x8, #0, .Lask\@
	cbz x6, .Lknown\@
.Lask\@:
	adr x5, . + 8
	b .Lask_about_page
	b.ne \unreadable
.Lknown\@:
.endm

/* Changes x0 and x6 to x8. */
.macro system_call number
	mov x8, #\number
	adr x7, . + 8
	b .Lsystem_call
.endm

/* Moves the head on by a register's worth, from where x2 says that it is. */
.macro advance_head by
	add x2, x2, \by
	stlr x2, [x10, #RING_HEAD]
.endm

.macro each_predicate access
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	\access p\n, [sp, #\n, mul vl]
	.endr
.endm

.macro each_vector access
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, \
		23, 24, 25, 26, 27, 28, 29, 30, 31
	\access z\n, [sp, #VECTOR_FRAME_VECTORS + \n, mul vl]
	.endr
.endm

	.section .rodata
	.balign 16
label start

/*
 * Makes the calls for the rest of a transfer. It comes first and must not change, as a thread
 * can still be in it when a later attach writes these routines anew. It keeps the flags.
 */
label partial_io
	svc #0
label partial_io_first_returned
	str x0, [sp, #PARTIAL_IO_FIRST]
	ldr x1, [sp, #PARTIAL_IO_WHOLE_FIRST]
	eor x1, x1, x0
	cbnz x1, 1f
	ldr x0, [sp, #PARTIAL_IO_ARGUMENTS]
	ldp x1, x2, [sp, #PARTIAL_IO_SECOND_ARGUMENTS]
	svc #0
label partial_io_second_returned
	str x0, [sp, #PARTIAL_IO_SECOND]
1:	ldr x0, [sp, #PARTIAL_IO_DONE]
	.irp result, PARTIAL_IO_FIRST, PARTIAL_IO_SECOND
	ldr x1, [sp, #\result]
	bic x1, x1, x1, asr #63			/* an error adds nothing */
	add x0, x0, x1
	.endr
	ldp x1, x2, [sp, #PARTIAL_IO_ARGUMENTS + 8]
	ldr x3, [sp, #PARTIAL_IO_ARGUMENTS + 24]
	ldr x17, [sp, #PARTIAL_IO_WAY_BACK]
	add sp, sp, #PARTIAL_IO_SIZE
label partial_io_unframed
	tbnz x17, #0, 2f			/* PARTIAL_IO_BY_RETURN */
	br x17
2:	and x17, x17, #-2
	ret x17					/* which, unlike a branch, needs no landing */
label partial_io_end

/*
 * Stops for the monitor without a trap: the thread sends itself a signal that is harmless if the
 * monitor is gone. The monitor takes it out of here, so the rest only runs in that case. It returns
 * as find_ring does for a hit that is not wanted.
 */
label ring_doorbell
	mov x8, #-1
	adr x7, .Linert

/*
 * Makes the system call in x8, or for -1 those of the doorbell, and goes back to x7.
 *
 * A system call would cut the scalable vectors short and clear the predicates, so they wait on the
 * stack, with the frame in x6. It would also end streaming mode: that hit is left to the monitor.
 */
.Lsystem_call:
	tbz x12, #HAS_STREAMING_MODE, 1f
	mrs x6, STREAMING_CONTROL
	tbz x6, #0, 1f
	brk #0
1:	mov x6, sp
label vectors_framed
	tbz x12, #HAS_SCALABLE_VECTORS, runtime_first_faults_saved
	addvl sp, sp, #-32
	addvl sp, sp, #-VECTOR_FRAME_VECTORS
	each_predicate str
	each_vector str
label vectors_saved
	rdffr p0.b
	str p0, [sp, #16, mul vl]
label first_faults_saved
	tbnz x8, #63, 1f
	svc #0
	b 2f

1:	mov x0, #SIG_SETMASK
	adr x1, .Lall_but_doorbell
	add x2, x6, #FRAME_TICKS
	mov x3, #8
	mov x8, #__NR_rt_sigprocmask
	svc #0
label doorbell_masked
	mov x8, #__NR_gettid
	svc #0
	mov x1, x0
	mov x8, #__NR_getpid
	svc #0
	mov x4, x0
	mov x2, #SIGURG
	mov x5, #DOORBELL_TRIES
	mov x8, #__NR_tgkill
3:	mov x0, x4
	svc #0
label doorbell_rung
	cbnz x0, 4f
	subs x5, x5, #1
	b.ne 3b
4:	mov x4, x0
	mov x0, #SIG_SETMASK
	add x1, x6, #FRAME_TICKS
	mov x2, #0
	mov x8, #__NR_rt_sigprocmask
	svc #0
label doorbell_end
	/* If a seccomp filter has refused the signal, a trap is the only way left. */
	cbz x4, 2f
	brk #0

2:	tbz x12, #HAS_SCALABLE_VECTORS, runtime_vectors_end
	ldr p0, [sp, #16, mul vl]
	wrffr p0.b
	each_predicate ldr
	each_vector ldr
	mov sp, x6
label vectors_end
	br x7

/* Returns the time in x0. */
label read_clock
	mov x0, #CLOCK_MONOTONIC
	add x1, sp, #FRAME_SCRATCH
	system_call __NR_clock_gettime
	ldp x0, x1, [sp, #FRAME_SCRATCH]
	ldr x2, .Lsecond
	madd x0, x0, x2, x1
	br x11

/*
 * Finds the thread's ring and makes room for NEEDED bytes. It takes the header in x4, the thread's
 * key in x1, and that key's first slot in x9. It returns with the slot in x9, the ring in x10 and 0
 * in x0; or with a counter in x0 that the caller adds the dropped records to.
 */
label find_ring
	ldr x0, [x4, #REGION_SOLE_SLOT]
	cmp x0, #0
	csel x9, x0, x9, ne
	b.ne .Lhave_slot
	search_window .Lhave_slot

	/* It shares its thread pointer, or has changed it, or has no ring yet. */
	system_call __NR_gettid
	mov x1, x0
	ldr x2, .Lmultiplier
	mul x0, x1, x2
	ldr x9, [x4, #REGION_INDEX]
	lsr x0, x0, x9
	and x9, x9, #~INDEX_SHIFT_MASK
	add x9, x9, x0, lsl #SLOT_SHIFT
	search_window .Lhave_slot
	b runtime_ring_doorbell

.Lhave_slot:
	ldr x10, [x9, #SLOT_RING]
.Lmake_room:
	str xzr, [x10, #RING_LIMIT]
	ldp x1, x4, [x9, #SLOT_DATA]
	cbz x4, .Linert
	add x5, x4, #8				/* the ring's size */
	ldr x0, NEEDED
	add x0, x0, #RECORD_SIZE
	cmp x0, x5
	b.hi .Lask_for_more

	ldr x2, [x10, #RING_HEAD]
	and x4, x4, x2				/* the position in the ring */
	add x1, x1, x4				/* and its address */
	add x3, x10, #RING_TAIL
	ldar x3, [x3]				/* the reader is done with all below it */
	add x3, x3, x5
	sub x3, x3, x2				/* free bytes */
	sub x5, x5, x4				/* bytes to the ring's end */
	ldp x6, x7, [x10, #RING_LOST]
	cmp x6, x7
	b.ne 1f
	sub x0, x0, #RECORD_SIZE
1:	cmp x0, x5
	b.hi .Lwrap
	cmp x0, x3
	b.hi .Lfull
	cmp x6, x7
	b.ne .Lnote_loss

	cmp x3, x5
	csel x3, x5, x3, hi
	add x3, x3, x2
	str x3, [x10, #RING_LIMIT]
	mov x0, #0
	br x11

.Lnote_loss:
	mov w0, #RECORD_LOSS
	mov w3, #RECORD_SIZE
	stp w0, w3, [x1]
	str x6, [x1, #8]
	advance_head x3
	str x6, [x10, #RING_LOST_NOTED]
	b .Lmake_room

.Lwrap:
	cmp x5, x3
	b.hi .Lfull
	mov w0, #RECORD_PAD
	stp w0, w5, [x1]
	advance_head x5
	b .Lmake_room

.Lfull:
	ldr x0, [x10, #RING_ASK_FROM]
	cmp x2, x0
	b.hs .Lask_for_more
	ldr x4, [x13, #LINK_HEADER]
	ldp w0, w1, [x4, #REGION_ALIVE]
	cbz w1, .Ldrop				/* it is not to wait for room */
	tst w0, #FUTEX_TID_MASK
	b.eq .Linert
	ldr w0, [x4, #REGION_READER]
	ldr w1, [x10, #RING_TID]
	cmp w0, w1
	b.eq .Ldrop
	cmn w0, #-(READER_STUCK)
	b.eq .Ldrop
	add x0, x10, #RING_WAITING
	mov x1, #FUTEX_WAIT
	mov x2, #1
	str w2, [x0]
	adr x3, .Lroom_timeout
	system_call __NR_futex
	b .Lmake_room

.Lask_for_more:
	mov w0, #1
	str w0, [x10, #RING_HAS_ASKED]
	b runtime_ring_doorbell
.Ldrop:
	add x0, x10, #RING_LOST
	br x11
.Linert:
	add x0, sp, #FRAME_SCRATCH
	br x11

/*
 * A fault costs the program its handler if the signal is blocked or ignored. So the kernel is asked
 * whether a page is readable: it reads a signal set before it finds that the request is not valid.
 * Any other refusal is a seccomp filter's, and then the page is tried.
 *
 * This serves need_page, and goes back to x5 with the flags at "equal" if the page is readable.
 */
.Lask_about_page:
	cmp x7, #1 << KNOWN_PAGE_SHIFT		/* most bad pointers are NULL and its members */
	b.lo 4f
	stp x0, x1, [sp, #FRAME_SCRATCH]
	str x2, [sp, #FRAME_SCRATCH + 16]
	and x1, x4, #-8
	mov x2, #0
	mov x3, #8
1:	mov x0, #-1
	system_call __NR_rt_sigprocmask
	cmn x0, #EFAULT
	b.ne 2f
	/* The processor ignores a tag, but the kernel only takes one if the program has asked. */
	tst x1, #~UNTAGGED
	and x1, x1, #UNTAGGED
	b.ne 1b
	cmp x3, #0
	b 3f

2:	known_pages_entry
	eor x0, x6, x7
	and x7, x7, #-(1 << KNOWN_SPAN_SHIFT)	/* an entry with no pages */
	cmp xzr, x0, lsr #KNOWN_SPAN_SHIFT
	csel x6, x6, x7, eq
	mov x0, #1
	lsl x0, x0, x8
	orr x6, x6, x0
	str x6, [x3, #LINK_KNOWN_PAGES]
	cmp x0, x0
3:	ldp x0, x1, [sp, #FRAME_SCRATCH]
	ldr x2, [sp, #FRAME_SCRATCH + 16]
4:	br x5

/* Sets the flags to "equal" if the bytes from x0 up to x0 + x2 are readable. Keeps x0 and x1. */
label check_load
	mov x4, x0
1:	need_page 2f
	add x3, x0, x2
	eor x5, x3, x4
	mov x4, x3
	cmp xzr, x5, lsr #KNOWN_PAGE_SHIFT
	b.ne 1b
2:	br x11

/*
 * These copy at most x1 bytes from x0 to a data field at x9, step x9 past it, and set the flags to
 * "equal". If memory is not readable, they return with its address in x0 instead. A string is read
 * in aligned words, which never reach into another page or another tag's granule.
 */

/* For the x2 bytes that are done: puts the field's data in x3, and in x8 the count to go up to. */
.macro next_page
	cmp x2, x1
	b.hs .Lcopied
	add x4, x0, x2
	need_page .Lcut_short
	orr x8, x4, #4095
	sub x8, x8, x0
	cmp x8, x1
	csinc x8, x1, x8, hs
	add x3, x9, #8
.endm

label copy_string
	mov x2, #0
4:	next_page
	mov x6, #0x0101010101010101
1:	cmp x2, x8
	b.hs 4b
	add x4, x0, x2
	add x5, x2, #8
	tst x4, #7
	ccmp x5, x8, #2, eq			/* "higher" unless it is aligned */
	b.hi 2f
	ldr x4, [x4]
	str x4, [x3, x2]
	sub x7, x4, x6
	bic x7, x7, x4
	ands x7, x7, x6, lsl #7			/* its lowest bit is in the first NUL */
	b.ne 3f
	mov x2, x5
	b 1b
2:	ldrb w4, [x4]
	strb w4, [x3, x2]
	cbz w4, .Lcopied
	add x2, x2, #1
	b 1b
3:	rbit x7, x7
	clz x7, x7
	add x2, x2, x7, lsr #3
	b .Lcopied

label copy_bytes
	mov x2, #0
3:	next_page
1:	add x5, x2, #8
	cmp x5, x8
	b.hi 2f
	ldr x4, [x0, x2]
	str x4, [x3, x2]
	mov x2, x5
	b 1b
2:	cmp x2, x8
	b.hs 3b
	ldrb w4, [x0, x2]
	strb w4, [x3, x2]
	add x2, x2, #1
	b 2b

/* The byte past the longest string is only there to show that the string is cut. */
.Lcut_short:
	ldr x3, [x13, #LINK_STRING_SIZE]
	cmp x2, x3
	mov x0, x4
	mov x2, x1
	b.lo 1f
.Lcopied:
	str x2, [x9], #8
	add x2, x2, #7
	and x2, x2, #-8
	add x9, x9, x2
	cmp x0, x0
1:	br x11

/*
 * Copies at most x1 bytes of the stack to x9, and then their count, and steps x9 past both. The
 * first thread's stack ends at x0, and C libraries put the thread pointer above others.
 *
 * Any other stack can end anywhere, so the kernel is asked about each page. Such stacks come and
 * go, and the answer is only kept for pages that reach up to the thread pointer.
 */
label copy_stack
	add x2, sp, #FRAME_SIZE
	mrs x5, tpidr_el0
	sub x5, x5, x2
	sub x0, x0, x2
	cmp x5, x1
	csel x1, x5, x1, lo
	cmp x0, x1
	csel x1, x0, x1, lo
	mov x3, #FIRST_STACK_REACH
	cmp x0, x3
	b.lo .Lreadable
	ldr x3, [x10, #RING_STACK_SEEN]
	cmp x5, x3
	b.ls .Lreadable

	sub x0, x5, x1
	cmp x0, x3				/* does the copy reach what has been seen? */
	csel x5, x3, x5, hi
	add x4, x2, x1
	add x1, x2, #4095
	and x1, x1, #-4096
	mov x2, #0
	mov x3, #8
1:	cmp x1, x4
	b.hs 2f
	mov x0, #-1
	system_call __NR_rt_sigprocmask
	cmn x0, #EINVAL
	b.ne 3f
	add x1, x1, #4096
	b 1b
2:	mov x1, x4
	str x5, [x10, #RING_STACK_SEEN]
3:	add x2, sp, #FRAME_SIZE
	sub x1, x1, x2

.Lreadable:
	and x1, x1, #-8
	add x3, x9, x1
	tbz x1, #3, 2f
	ldr x4, [x2], #8
	str x4, [x9], #8
	b 2f
1:	ldp x4, x5, [x2], #16
	stp x4, x5, [x9], #16
2:	cmp x9, x3
	b.lo 1b
	str x1, [x9], #8
	br x11

	.balign 8
.Lmultiplier:
	.quad KEY_MULTIPLIER
.Lsecond:
	.quad 1000000000
.Lall_but_doorbell:
	.quad ~(1 << (SIGURG - 1))
.Lroom_timeout:
	.quad 0, 20000000
label end

	.section .note.GNU-stack, "", %progbits

/* One object without this note would turn branch protection off for the whole library. */
	.section .note.gnu.property, "a"
	.balign 8
	.long 4, 16, 5 /* sizes of name and value, NT_GNU_PROPERTY_TYPE_0 */
	.asciz "GNU"
	.long 0xc0000000, 4, 3, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC */
