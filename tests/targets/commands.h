/* For a target that obeys lines of input, and answers each with a number. */
#pragma once

#include "target.h"

struct command {
	const char *name;
	long (*run)(char *argument);
};

static inline void obey(const struct command *commands, size_t count)
{
	char line[512];

	allow_tracers();
	say("ready");
	while (hear(line, sizeof(line))) {
		char *argument = strchrnul(line, ' ');

		if (*argument)
			*argument++ = '\0';
		for (size_t i = 0; i < count; i++)
			if (strcmp(commands[i].name, line) == 0)
				say("%ld", commands[i].run(argument));
	}
}
