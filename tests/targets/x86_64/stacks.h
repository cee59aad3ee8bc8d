/* The scenarios of stacks/main.c that take machine code. */
#pragma once

#include <fcntl.h>

/* Calls its second argument with its first, and keeps a frame pointer as compiled scripts do. */
__asm__(".pushsection .rodata\n"
	"relay_start: push %rbp; mov %rsp, %rbp; sub $32, %rsp; call *%rsi; leave; ret\n"
	"relay_end:\n"
	".popsection");
extern const char relay_start[], relay_end[];

static void generated(void)
{
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t size = (size_t)(relay_end - relay_start);
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);

	CHECK(code != MAP_FAILED && fd >= 0);
	dprintf(fd, "nonsense\n%lx 40 superseded\n", (unsigned long)code);
	for (long id = 0; id < 3; id++, code += 64) {
		void (*relay)(long, void (*)(long));

		*(void **)&relay = memcpy(code, relay_start, size);
		if (id < 2)
			dprintf(fd, "%s%lx %zx script %ld\n", id ? "0x" : "", (unsigned long)code,
				size, id);
		relay(id, fire);
		wait_for_host();
		if (id == 0)
			unlink(path);
	}
}

/* Stacks of return addresses, pointers into themselves, zeroes and noise. */
static void garbage(void)
{
	stack_t stack = fenced_stack(8);
	uintptr_t *words = stack.ss_sp, count = stack.ss_size / sizeof(*words);
	uintptr_t bases[] = {(uintptr_t)fire, (uintptr_t)qsort, (uintptr_t)stack.ss_sp, 0};
	struct sigaction action;
	unsigned int seed = 1;

	handle(0);
	sigaction(SIGSEGV, NULL, &action);
	for (long id = 0; id < 300; id++) {
		for (size_t i = 0; i < count; i++) {
			uintptr_t noise = (uintptr_t)rand_r(&seed);

			if (noise % 16 == 0)
				words[i] = (uintptr_t)action.sa_restorer;
			else
				words[i] = bases[noise / 16 % (3 + id % 2)] +
					   (noise >> 8) % (id % 3 ? PAGE : stack.ss_size);
		}
		__asm__ volatile("xchg %%rbx, %%rsp; push %%rbp; lea 64(%%rsp), %%rbp; call *%%rax;"
				 "pop %%rbp; xchg %%rbx, %%rsp"
				 :
				 : "b"(words + count / 2 + 1), "a"(fire), "D"(id)
				 : "memory");
	}
}

static APART void backwards(void)
{
	report(0);
	__asm__ volatile("std");
	FIRE(here, 1);
	__asm__ volatile("cld");
}
