/*
 * A target that does what it is told. It says "ready PID TID", then answers each command of its
 * arguments or, without any, of its input with one line. So a test never has to guess its state.
 */
#pragma once

#include "../target.h"

/* With this argument it fires once and ends, without a word. */
#define QUIT_AT_ONCE "--quit"

struct command {
	const char *name;
	void (*run)(const char *argument);
};

/* Each table ends with an empty entry. */
extern const struct command family_commands[];
extern const struct command library_commands[];
extern const struct command load_commands[];

/* Says "ready" and obeys commands until "return" or their end. */
void serve(void);
