/*
 * usage: entry_values MODE
 *
 * Calls functions that write a text through their first parameter and then forget it. Each call
 * says "TAG TEXT" for what it has left there.
 */
#include <pthread.h>
#include <setjmp.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

#define OPAQUE __attribute__((noipa))
#define SIZE 32
#define THREADS 200

static void (*volatile in_between)(int tag);

static OPAQUE int write_text(char *out, int tag)
{
	int size = snprintf(out, SIZE, "text-%d-%d", tag, tag * 7);

	say("%d %s", tag, out);
	return size;
}

OPAQUE int fill(char *out, int tag);

OPAQUE int fill(char *out, int tag)
{
	if (in_between)
		in_between(tag);
	if (tag % 5 == 4)
		return -1;
	return write_text(out, tag);
}

static void fill_own(int tag)
{
	char text[SIZE] = "before";

	fill(text, tag);
}

static void recurse(int tag)
{
	if (tag % 100 < 60)
		fill_own(tag + 1);
}

/* ---- All threads are in their calls at once ---- */

static pthread_barrier_t all_in;

static void wait_for_all(int tag UNUSED)
{
	pthread_barrier_wait(&all_in);
}

static void *fill_in_thread(void *tag)
{
	fill_own((int)(intptr_t)tag);
	return NULL;
}

static void threads(void)
{
	pthread_t all[THREADS];

	in_between = wait_for_all;
	CHECK(pthread_barrier_init(&all_in, NULL, THREADS) == 0);
	for (intptr_t i = 0; i < THREADS; i++)
		CHECK(pthread_create(&all[i], NULL, fill_in_thread, (void *)i) == 0); /* NOLINT */
	for (size_t i = 0; i < THREADS; i++)
		CHECK(pthread_join(all[i], NULL) == 0);
}

/* ---- A call begins in one thread and ends in another ---- */

static ucontext_t coroutine, outside;

static void yield(int tag UNUSED)
{
	CHECK(swapcontext(&coroutine, &outside) == 0);
}

static void run_coroutine(void)
{
	fill_own(1);
}

static void *resume(void *unused)
{
	CHECK(swapcontext(&outside, &coroutine) == 0);
	return unused;
}

static void moves(void)
{
	static char stack[1 << 17];
	pthread_t other;

	in_between = yield;
	CHECK(getcontext(&coroutine) == 0);
	coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	coroutine.uc_link = &outside;
	makecontext(&coroutine, run_coroutine, 0);
	resume(NULL);
	CHECK(pthread_create(&other, NULL, resume, NULL) == 0 && pthread_join(other, NULL) == 0);
}

/* ---- Other ways in and out ---- */

static jmp_buf escape;

static void leave_if_odd(int tag)
{
	if (tag % 2)
		longjmp(escape, 1);
}

static void jumps(void)
{
	static char texts[12][SIZE];

	in_between = leave_if_odd;
	for (volatile int tag = 0; tag < 12; tag++)
		if (!setjmp(escape))
			fill(texts[tag], tag);
}

static void fork_and_wait(int tag UNUSED)
{
	pid_t child = fork();

	CHECK(child >= 0 && (!child || waitpid(child, NULL, 0) == child));
}

static void sleep_once(int tag)
{
	if (tag == 0)
		usleep(30000);
}

static void wait_for_line(int tag)
{
	char byte;

	if (tag == 0) {
		say("inside");
		CHECK(read(STDIN_FILENO, &byte, 1) == 1);
	}
}

static int (*volatile writer)(char *, int) = write_text;

OPAQUE int pass_on(char *out, int tag);

/* It leaves by a jump through a pointer. */
OPAQUE int pass_on(char *out, int tag)
{
	return writer(out, tag);
}

static inline __attribute__((always_inline)) void fill_inline(char *out, int tag)
{
	write_text(out, tag);
	__asm__ volatile("nop; nop; nop; nop; nop");
}

struct link {
	const struct link *next;
	int tag;
};

int last_tag(const struct link *link);

/* Its loop leads back to its first instruction, with another link in the same register. */
__asm__(".pushsection .text\n.globl last_tag\n.type last_tag, %function\nlast_tag:\n"
#ifdef __x86_64__
	"mov 8(%rdi), %eax\nmov (%rdi), %rdi\ntest %rdi, %rdi\njnz last_tag\nret\n"
#else
	"ldr w1, [x0, 8]\nldr x0, [x0]\ncbnz x0, last_tag\nmov w0, w1\nret\n"
#endif
	".size last_tag, . - last_tag\n.popsection");

static void loops(void)
{
	const struct link links[] = {{&links[1], 1}, {&links[2], 2}, {NULL, 3}};

	for (size_t i = 0; i < COUNT_OF(links); i++)
		say("%d %d", links[i].tag, last_tag(&links[i]));
}

int main(int argc, char **argv)
{
	char text[3][SIZE];

	CHECK(argc == 2);
	if (!strcmp(argv[1], "threads")) {
		threads();
	} else if (!strcmp(argv[1], "moves")) {
		moves();
	} else if (!strcmp(argv[1], "jumps")) {
		jumps();
	} else if (!strcmp(argv[1], "loops")) {
		loops();
	} else if (!strcmp(argv[1], "others")) {
		for (int i = 0; i < argc + 1; i++) {
			pass_on(text[i], i);
			fill_inline(text[2 - i], 10 + i);
		}
	} else {
		in_between = !strcmp(argv[1], "recursion") ? recurse
			     : !strcmp(argv[1], "fork")	   ? fork_and_wait
			     : !strcmp(argv[1], "sleeps")  ? sleep_once
							   : wait_for_line;
		fill_own(0);
		fill_own(101);
	}
	return 0;
}
