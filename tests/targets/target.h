/* What the programs under test share: markers of the provider "test", checks and line output. */
#pragma once

#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define _SDT_HAS_SEMAPHORES 1 /* NOLINT: the name belongs to sys/sdt.h */
#define SDT_USE_VARIADIC 1
#include <sys/sdt.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NOINLINE __attribute__((noinline))
#define UNUSED __attribute__((unused))

/* A count that is large only to provoke races, cut down as by harness.scaled(). */
#ifdef EMULATED
#define SCALED(count) ((count) / 20)
#else
#define SCALED(count) (count)
#endif

/* For a busy loop. Emulated processors take turns, and this hint is what ends one's turn early. */
static inline void end_turn(void)
{
#if defined(EMULATED) && defined(__x86_64__)
	__asm__ volatile("pause");
#elif defined(EMULATED)
	__asm__ volatile("yield");
#endif
}

#ifndef SEMAPHORE_SECTION
#define SEMAPHORE_SECTION ".probes"
#endif

#define MARKER(name)                                    \
	volatile unsigned short test_##name##_semaphore \
		__attribute__((used, visibility("hidden"), section(SEMAPHORE_SECTION)))

#define ENABLED(name) (test_##name##_semaphore != 0)

/* The nops leave room for a jump, so a test of trampolines cannot quietly get a breakpoint. */
#define FIRE(name, ...)                                 \
	do {                                            \
		STAP_PROBEV(test, name, ##__VA_ARGS__); \
		__asm__ volatile("nop; nop; nop; nop"); \
	} while (0)

/* A status that no test expects. */
#define CHECK_FAILED 99

#define CHECK(condition) check_at((condition), #condition, __FILE__, __LINE__)

static inline void check_at(bool holds, const char *text, const char *file, int line)
{
	if (holds)
		return;
	dprintf(STDERR_FILENO, "%s:%d: %s does not hold (errno %d)\n", file, line, text, errno);
	_exit(CHECK_FAILED);
}

/* One write for one line, with no buffer that fork could copy. */
__attribute__((format(printf, 1, 2))) static inline void say(const char *format, ...)
{
	char line[512];
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	CHECK(length >= 0 && (size_t)length < sizeof(line));
	line[length++] = '\n';
	CHECK(write(STDOUT_FILENO, line, (size_t)length) == length);
}

/* Reads no further than the line, so that a child can take over the input. False at its end. */
static inline bool hear(char *line, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		ssize_t got = read(STDIN_FILENO, &line[i], 1);

		CHECK(got >= 0);
		if (got == 0)
			break;
		if (line[i] == '\n') {
			line[i] = '\0';
			return true;
		}
	}
	return false;
}

static inline long number(const char *text)
{
	return strtol(text, NULL, 0);
}

static inline long thread_id(void)
{
	return syscall(SYS_gettid);
}

static inline int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Under Yama's ptrace_scope 1 a tracer that is no ancestor needs this; elsewhere it fails. */
static inline void allow_tracers(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
}

/* A function whose instructions are exactly these. */
#define ASM_FUNCTION(name, body)                                                         \
	__asm__(".text\n.balign 16\n.globl " #name "\n.type " #name ",%function\n" #name \
		":\n" body "\n.size " #name ",.-" #name "\n")

/* A target that can do several things takes the name of one as its first argument. */
struct scenario {
	const char *name;
	void (*run)(void);
};

static inline int run_scenario(const struct scenario *scenarios, size_t count, int argc,
			       char **argv)
{
	for (size_t i = 0; argc == 2 && i < count; i++) {
		if (strcmp(scenarios[i].name, argv[1]) == 0) {
			scenarios[i].run();
			return 0;
		}
	}
	dprintf(STDERR_FILENO, "no such scenario\n");
	return CHECK_FAILED;
}
