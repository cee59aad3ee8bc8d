/*
 * The routines that captures share. They are data here, and run as a copy in the target.
 *
 * The monitor may take a thread out at any instruction and have it start the hit again, so every
 * step can be repeated. ring/writer.c does the same work in C.
 */
#include <asm/unistd.h>

#include "arch/x86_64/frame.h"
#include "ring/layout.h"

#define FUTEX_WAIT 0
#define FUTEX_TID_MASK 0x3fffffff
#define SIG_SETMASK 2
#define SIGURG 23
#define EINVAL 22

/* The kernel keeps twice this much free for the first thread's stack to grow into. */
#define FIRST_STACK_REACH (64 << 20)

#define REGION_SIZE FRAME_FIRST(%rsp)
#define NEEDED FRAME_RECORD(%rsp)
#define KEY FRAME_TICKS(%rsp)
#define SEEN_IF_READABLE FRAME_REGION(%rsp)

.macro label name
	.globl resident_\name
	.hidden resident_\name
resident_\name:
.endm

/* Loads a count from the region, which may hold anything. */
.macro load_count from, to, most
	mov \from(%rdi), \to
	cmp $\most, \to
	ja .Linert
.endm

.macro if_monitor_dead target
	testl $FUTEX_TID_MASK, REGION_ALIVE(%rdi)
	jz \target
.endm

/* `ids` is a pid and a tid. */
.macro if_nobody_would_read ids, base, target
	mov REGION_READER(%rdi), %eax
	cmp \ids + 4(\base), %eax
	je \target
	cmp $READER_STUCK, %eax
	je \target
.endm

	.section .rodata
	.balign 16
label start

/*
 * Makes a system call for the rest of a transfer. It comes first and must not change, as a thread
 * can still be in it when a later attach writes these routines anew.
 */
label transfer
	syscall
label transfer_returned
	mov %rax, %r11
	sar $63, %r11
	not %r11
	and %rax, %r11				/* an error adds nothing */
	add TRANSFER_DONE(%rsp), %r11
label transfer_summed
	mov %r11, %rax
	mov TRANSFER_BUFFER(%rsp), %rsi
	mov TRANSFER_LENGTH(%rsp), %rdx
	mov TRANSFER_RETURN(%rsp), %rcx
	lea TRANSFER_SIZE(%rsp), %rsp
label transfer_last
	jmp *%rcx

/*
 * Finds the thread's ring and makes room for NEEDED bytes. Returns with the ring in %r10 and 0 in
 * %rax, or with a counter in %rax that the caller adds the dropped records to.
 */
label find_ring
	mov FRAME_REGION(%rsp), %rdi
	load_count REGION_SOLE_THREAD, %ecx, REGION_MAX_THREADS
	shl $THREAD_SHIFT, %ecx
	lea REGION_THREADS - (1 << THREAD_SHIFT)(%rdi, %rcx), %r8
	jnz .Lhave_thread

	load_count REGION_THREAD_COUNT, %edx, REGION_MAX_THREADS
	shl $THREAD_SHIFT, %edx
	lea REGION_THREADS(%rdi), %rsi
	add %rsi, %rdx
	mov KEY, %rax
	mov %rsi, %r8
1:	cmp %rdx, %r8
	jae .Lby_tid
	cmp %rax, THREAD_KEY(%r8)
	je .Lhave_thread
	add $1 << THREAD_SHIFT, %r8
	jmp 1b

	/* It shares its thread pointer, or has changed it. Either way its old key is no good. */
.Lby_tid:
	mov $__NR_gettid, %eax
	syscall
	mov %rsi, %r8
1:	cmp %rdx, %r8
	jae .Lno_ring
	cmp %eax, THREAD_OWN_TID(%r8)
	je 2f
	add $1 << THREAD_SHIFT, %r8
	jmp 1b
2:	movq $0, THREAD_KEY(%r8)
	movq $0, KEY

.Lhave_thread:
	cmpl $0, THREAD_MUTED(%r8)
	jne .Linert
	mov THREAD_RING(%r8), %ecx
	sub $1, %ecx
	jnc .Lhave_ring

	/* An earlier try may have claimed a ring and got no further. */
	load_count REGION_RING_COUNT, %esi, REGION_MAX_RINGS
	mov THREAD_SERIAL(%r8), %edx
	xor %ecx, %ecx
1:	cmp %esi, %ecx
	jae 2f
	mov REGION_OWNERS(%rdi, %rcx, 4), %eax
	cmp %edx, %eax
	je .Lhave_ring
	inc %ecx
	cmp $OWNER_NEVER, %eax
	jne 1b
2:	xor %ecx, %ecx
3:	cmp %esi, %ecx
	jae .Lpool_empty
	mov REGION_OWNERS(%rdi, %rcx, 4), %eax
	cmp $OWNER_FREE, %eax
	ja 4f
	lock cmpxchg %edx, REGION_OWNERS(%rdi, %rcx, 4)
	je .Lhave_ring
4:	inc %ecx
	jmp 3b

.Lhave_ring:
	and $REGION_MAX_RINGS - 1, %ecx
	mov %rcx, %r10
	shl $RING_SHIFT, %r10
	lea REGION_RINGS(%rdi, %r10), %r10
	mov THREAD_IDS(%r8), %rax
	mov %rax, RING_IDS(%r10)
	mov REGION_PLACES(%rdi, %rcx, 8), %rax
	mov %rax, RING_PLACE(%r10)
	lea 1(%rcx), %eax
	mov %eax, THREAD_RING(%r8)
	mov KEY, %rax
	mov %rax, RING_KEY(%r10)
	test %rax, %rax
	jz resident_make_room
	imul .Lmultiplier(%rip), %rax
	shr $64 - REGION_INDEX_BITS, %rax
	mov %cx, REGION_INDEX(%rdi, %rax, 2)

/* The same, for a thread whose ring is in %r10. */
label make_room
	mov FRAME_REGION(%rsp), %rdi
	movq $0, RING_LIMIT(%r10)
	mov RING_PLACE(%r10), %rcx
	mov $1, %r11d
	shl %cl, %r11				/* the ring's size */
	and $~PLACE_SIZE_MASK, %rcx		/* its offset */
	mov %rcx, %rax
	add %r11, %rax
	jc .Linert
	cmp REGION_SIZE, %rax
	ja .Linert
	mov NEEDED, %rax
	add $RECORD_SIZE, %rax
	cmp %r11, %rax
	ja .Ldrop

	mov RING_HEAD(%r10), %rdx
	lea -8(%r11), %r8
	and %rdx, %r8				/* the position in the ring */
	add %r8, %rcx				/* and in the region */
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

	sub %rdx, %rcx
	mov %rcx, RING_BIAS(%r10)
	cmp %r11, %rsi
	cmova %r11, %rsi
	add %rdx, %rsi
	mov %rsi, RING_LIMIT(%r10)
	xor %eax, %eax
	jmp *%r9

.Lnote_loss:
	movl $RECORD_LOSS, (%rdi, %rcx)
	movl $RECORD_SIZE, 4(%rdi, %rcx)
	mov %r8, 8(%rdi, %rcx)
	addq $RECORD_SIZE, RING_HEAD(%r10)
	mov %r8, RING_LOST_NOTED(%r10)
	jmp resident_make_room

.Lwrap:
	cmp %rsi, %r11
	ja .Lfull
	movl $RECORD_PAD, (%rdi, %rcx)
	mov %r11d, 4(%rdi, %rcx)
	add %r11, RING_HEAD(%r10)
	jmp resident_make_room

.Lfull:
	cmpl $1, REGION_WAIT_FOR_ROOM(%rdi)
	jne .Ldrop
	if_monitor_dead .Linert
	if_nobody_would_read RING_IDS, %r10, .Ldrop
	mov %r10, %r8
	lea RING_WAITING(%r10), %rdi
	mov $1, %edx
	mov %edx, (%rdi)
	mov $FUTEX_WAIT, %esi
	lea .Lroom_timeout(%rip), %r10
	mov $__NR_futex, %eax
	syscall
	mov %r8, %r10
	jmp resident_make_room

.Lpool_empty:
	cmpl $1, REGION_WAIT_FOR_RING(%rdi)
	jne .Lno_ring
	if_monitor_dead .Linert
	if_nobody_would_read THREAD_IDS, %r8, .Lno_ring
	add $REGION_WAIT_FOR_RING, %rdi
	mov $1, %edx
	mov $FUTEX_WAIT, %esi
	lea .Lring_timeout(%rip), %r10
	mov $__NR_futex, %eax
	syscall
	jmp resident_find_ring

.Ldrop:
	lea RING_LOST(%r10), %rax
	jmp *%r9
.Lno_ring:
	lea REGION_LOST(%rdi), %rax
	jmp *%r9
.Linert:
	lea FRAME_SCRATCH(%rsp), %rax
	and $-8, %rax
	jmp *%r9

/*
 * These copy at most %rdx bytes from %rsi to a data field at %r8, and step %r8 past it. A word is
 * only read whole if it ends in the page where it starts.
 */
label copy_string
	xor %ecx, %ecx
1:	cmp %rdx, %rcx
	jae .Lcopied
	lea (%rsi, %rcx), %eax
	and $4095, %eax
	cmp $4096 - 8, %eax
	ja 2f
	mov (%rsi, %rcx), %rax
	mov %rax, 8(%r8, %rcx)
	mov %rax, %rdi
	not %rdi
	sub .Llow_bits(%rip), %rax
	and %rdi, %rax
	and .Lhigh_bits(%rip), %rax		/* its lowest bit is in the first NUL */
	lea 8(%rcx), %rcx
	jz 1b
	bsf %rax, %rax
	shr $3, %eax
	lea -8(%rcx, %rax), %rcx
	jmp .Lcopied
2:	movzbl (%rsi, %rcx), %eax
	mov %al, 8(%r8, %rcx)
	test %eax, %eax
	jz .Lcopied
	inc %rcx
	jmp 1b

label copy_bytes
	xor %ecx, %ecx
1:	lea 8(%rcx), %rdi
	cmp %rdx, %rdi
	ja 2f
	mov (%rsi, %rcx), %rax
	mov %rax, 8(%r8, %rcx)
	mov %rdi, %rcx
	jmp 1b
2:	cmp %rdx, %rcx
	jae .Lcopied
	movzbl (%rsi, %rcx), %eax
	mov %al, 8(%r8, %rcx)
	inc %rcx
	jmp 2b

.Lcopied:
	cmp %rdx, %rcx
	cmova %rdx, %rcx
	mov %rcx, (%r8)
	add $8 + 7, %rcx
	and $-8, %rcx
	add %rcx, %r8
	jmp *%r9

/*
 * Copies at most %rdx bytes of the stack to %r8, and then their count, and steps %r8 past both. The
 * first thread's stack ends at %rdi, and C libraries put the thread pointer, %rax, above others.
 *
 * Any other stack can end anywhere, and a fault costs the program its handler if the signal is
 * blocked. So the kernel is asked about each page: it reads a signal set before it finds that the
 * request is not valid. The answer is only kept for pages that reach up to the thread pointer.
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
	mov $__NR_tgkill, %eax
	syscall
label doorbell_rung
	mov %rax, %r8
	mov $SIG_SETMASK, %edi
	lea FRAME_TICKS(%rsp), %rsi
	xor %edx, %edx
	mov $__NR_rt_sigprocmask, %eax
	syscall
label doorbell_end
	/* If a seccomp filter has refused the signal, a trap is the only way left. */
	test %r8, %r8
	jz 1f
	int3
1:	jmp *%r9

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
.Lring_timeout:
	.quad 0, 1000000
label end

	.section .note.GNU-stack, "", @progbits

/* One object without this note would turn the shadow stack off for the whole host. */
#include <cet.h>
