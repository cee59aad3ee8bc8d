/* What every part of sdt-trace uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "common/terminal.h"
#include "live.h"
#include "sdtrace.h"

/* As timeout(1) has them. */
enum exit_status {
	EXIT_TROUBLE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNAL_BASE = 128,
};

#define NS_PER_SECOND UINT64_C(1000000000)
#define NS_PER_MS UINT64_C(1000000)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define report(...) (live_erase(), terminal_report("sdt-trace", __VA_ARGS__))

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

uint64_t now_ns(void);

/* If memory runs out these end the program, which leaves the targets to the library's clean-up. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); /* zeroed */
void *resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *print_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
