/* A scratch folder in which a unit test builds its inputs with the real tools. */
#pragma once

#include <ftw.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

#include "elf/object.h"
#include "elf/open.h"
#include "unit/unit.h"

#define WORKSHOP_SKIP 77

static char workshop_path[4096];

static inline int workshop_remove_entry(const char *path, const struct stat *status, int kind,
					struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static inline void workshop_remove(void)
{
	nftw(workshop_path, workshop_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Runs a shell command, for a minute at most. True if it succeeded. */
PRINTF_LIKE(1, 2) static inline bool shell(const char *format, ...)
{
	char command[4096];
	const char *argv[] = {"timeout", "60", "sh", "-c", command, NULL};
	va_list args;
	int status;
	pid_t pid;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	fflush(stdout);
	if (posix_spawnp(&pid, argv[0], NULL, NULL, (char **)argv, environ) != 0 ||
	    waitpid(pid, &status, 0) != pid)
		return false;
	if (status != 0)
		fprintf(stderr, "failed: %s\n", command);
	return status == 0;
}

/*
 * Makes the folder the working directory, with tests/data in $DATA. Without one of `programs`, the
 * whole test program is reported as skipped.
 */
static inline void workshop_enter(const char *programs)
{
	const char *parent = getenv("TMPDIR");

	if (workshop_path[0])
		return;
	if (!shell("for p in %s; do command -v $p >/dev/null || { echo \"no $p\"; exit 1; }; done",
		   programs))
		exit(WORKSHOP_SKIP);
	snprintf(workshop_path, sizeof(workshop_path), "%s/sdtrace-unit-XXXXXX",
		 parent ? parent : "/tmp");
	if (!mkdtemp(workshop_path) || atexit(workshop_remove) != 0 || chdir(workshop_path) != 0 ||
	    setenv("DATA", TEST_DATA, 1) != 0) {
		perror(workshop_path);
		exit(1);
	}
}

/* Stops the program if what the rest of a test stands on is missing. */
#define REQUIRE(condition)                                                              \
	do {                                                                            \
		if (!(condition)) {                                                     \
			fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
			exit(1);                                                        \
		}                                                                       \
	} while (0)

/* An assertion in a loop, which says what it was about. */
#define CHECK(condition, format, ...)                                                          \
	do {                                                                                   \
		bool holds_ = (condition);                                                     \
		CU_assertImplementation(holds_, __LINE__, #condition, __FILE__, "", CU_FALSE); \
		if (!holds_)                                                                   \
			fprintf(stderr, "line %d: " format "\n", __LINE__, ##__VA_ARGS__);     \
	} while (0)

static inline struct object *workshop_open(const char *path)
{
	struct object *object;
	struct error err;

	if (object_open(path, &object, &err) < 0) {
		fprintf(stderr, "%s\n", err.text);
		exit(1);
	}
	return object;
}
