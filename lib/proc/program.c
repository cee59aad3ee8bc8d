#include "proc/program.h"

#include <stdio.h>

#include "arch/cpu.h"
#include "arch/dialects.h"
#include "arch/register_names.h"
#include "dwarf/close.h"
#include "elf/object.h"
#include "elf/open.h"

void program_path(pid_t pid, char *path, size_t size)
{
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);

	ssize_t length = readlink(link, path, size - 1);

	if (length >= 0) {
		path[length] = 0;
		return;
	}

	/* An unreadable program hides its link, but not the name that it was run by. */
	AUTO_VEC struct bytes arguments = {0};

	snprintf(link, sizeof(link), "/proc/%d/cmdline", pid);
	snprintf(path, size, "%s",
		 bytes_read_file(&arguments, link) == 0 ? (char *)arguments.items : "");
}

bool program_identify(pid_t pid, struct stat *out)
{
	char link[64];

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return stat(link, out) == 0;
}

/*
 * Valgrind's launcher names itself to the tool, a static program that hides this from its client.
 */
static bool was_launched_by_valgrind(pid_t tid)
{
	static const char name[] = "VALGRIND_LAUNCHER=";
	AUTO_VEC struct bytes variables = {0};
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/environ", tid);
	if (bytes_read_file(&variables, path) < 0)
		return false;
	for (size_t at = 0; at < variables.count; at += strlen((char *)variables.items + at) + 1)
		if (strncmp((char *)variables.items + at, name, strlen(name)) == 0)
			return true;
	return false;
}

int program_check(pid_t tid, const char *name, struct error *err)
{
	struct object *object;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/exe", tid);
	if (object_open(path, &object, NULL) < 0)
		return 0;

	struct object_facts facts = *object_facts(object);

	object_close(object);
	if (!facts.interpreter && was_launched_by_valgrind(tid))
		return fail(
			err, ENOTSUP,
			"%s is Valgrind, which would take a probe for part of the program that it "
			"runs; trace the program without it",
			name);
	if (cpu_runs(facts.machine, facts.is_64_bit))
		return 0;
	return fail(err, ENOTSUP,
		    "%s is a %d-bit %s program, and only 64-bit %s ones can be traced", name,
		    facts.is_64_bit ? 64 : 32,
		    facts.dialect ? dialect_name(facts.dialect) : "foreign", cpu_name());
}

uint64_t program_auxiliary(pid_t tid, uint64_t type)
{
	AUTO_VEC struct bytes vector = {0};
	uint64_t pair[2];
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/auxv", tid);
	if (bytes_read_file(&vector, path) < 0)
		return 0;
	for (size_t at = 0; at + sizeof(pair) <= vector.count; at += sizeof(pair)) {
		memcpy(pair, vector.items + at, sizeof(pair));
		if (pair[0] == type)
			return pair[1];
	}
	return 0;
}
