/* The scenarios of main.c that take machine code. */
#pragma once

#include <fcntl.h>

#if defined(__x86_64__)
#include "x86_64/stacks.h"
#elif defined(__aarch64__)
#include "aarch64/stacks.h"
#endif

/* Hidden, since a local label has no entry of its own in the GOT. */
__attribute__((visibility("hidden"))) extern const char relay_start[], relay_end[];

static void generated(void)
{
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t size = (size_t)(relay_end - relay_start);
	char path[64];

	/* On aarch64 a frame pointer gives no stack pointer, so the caller needs one of its own. */
	__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);

	CHECK(code != MAP_FAILED && fd >= 0);
	dprintf(fd, "nonsense\n%lx 40 superseded\n", (unsigned long)code);
	for (long id = 0; id < 3; id++, code += 64) {
		void (*relay)(long, void (*)(long));

		*(void **)&relay = memcpy(code, relay_start, size);
		__builtin___clear_cache(code, code + size);
		if (id < 2)
			dprintf(fd, "%s%lx %zx script %ld\n", id ? "0x" : "", (unsigned long)code,
				size, id);
		relay(id, fire);
		wait_for_host();
		if (id == 0)
			unlink(path);
	}
}

static void *volatile handler_return;

static void note_return(int signal_number UNUSED)
{
	handler_return = __builtin_return_address(0);
}

/* Where a signal handler returns to. */
static uintptr_t signal_trampoline(void)
{
	struct sigaction action = {.sa_handler = note_return};

	CHECK(sigaction(SIGURG, &action, NULL) == 0 && raise(SIGURG) == 0);
	return (uintptr_t)handler_return;
}

/* Stacks of return addresses, pointers into themselves, zeroes and noise. */
static void garbage(void)
{
	stack_t stack = fenced_stack(8);
	uintptr_t *words = stack.ss_sp, count = stack.ss_size / sizeof(*words);
	uintptr_t bases[] = {(uintptr_t)fire, (uintptr_t)qsort, (uintptr_t)stack.ss_sp, 0};
	uintptr_t trampoline = signal_trampoline();
	unsigned int seed = 1;

	for (long id = 0; id < 300; id++) {
		for (size_t i = 0; i < count; i++) {
			uintptr_t noise = (uintptr_t)rand_r(&seed);

			if (noise % 16 == 0)
				words[i] = trampoline;
			else
				words[i] = bases[noise / 16 % (3 + id % 2)] +
					   (noise >> 8) % (id % 3 ? PAGE : stack.ss_size);
		}
		fire_on_stack(id, words + count / 2);
	}
}
