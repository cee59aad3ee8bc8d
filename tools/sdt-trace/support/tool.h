/*
 * What every part of sdt-trace uses: its exit statuses, its messages, and memory that cannot fail.
 */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "common/terminal.h"
#include "sdt-trace/support/live.h"
#include "sdtrace.h"

/* The exit statuses are those of timeout(1). */
enum exit_status {
	EXIT_TROUBLE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128,
};

#define report(...) (live_erase(), terminal_report("sdt-trace", __VA_ARGS__))

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Ends the program, which leaves the targets to the library's clean-up. */
_Noreturn void out_of_memory(void);

/* These two take the result of a call that fails only if memory runs out, such as vec_push(). */
static inline void exit_unless(bool succeeded)
{
	if (unlikely(!succeeded))
		out_of_memory();
}

static inline __attribute__((returns_nonnull)) void *or_exit(void *memory)
{
	if (unlikely(!memory))
		out_of_memory();
	return memory;
}

void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

#define print_text(...) ((char *)or_exit(format_new(__VA_ARGS__)))
