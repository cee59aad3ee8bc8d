/* A library with a guarded marker at each stage of its life. FLAVOUR tells builds of it apart. */
#include "target.h"

#ifndef FLAVOUR
#define FLAVOUR 0
#endif

MARKER(plugin);

int plugin_run(long count);

#ifdef UNRESOLVED
extern int defined_nowhere;
int *reference = &defined_nowhere;
#endif

static NOINLINE void reach(const char *stage)
{
	if (ENABLED(plugin))
		FIRE(plugin, stage, FLAVOUR);
}

static void implementation(void)
{
	reach("call");
}

#ifdef __GLIBC__
/* The loader calls this while it relocates, before it tells debuggers about the library. */
__attribute__((used)) static void (*resolve(void))(void)
{
	reach("resolver");
	return implementation;
}

__attribute__((ifunc("resolve"), visibility("hidden"))) void chosen(void);
#else
#define chosen implementation
#endif

__attribute__((constructor)) static void construct(void)
{
	reach("constructor");
}

__attribute__((destructor)) static void destruct(void)
{
	reach("destructor");
}

int plugin_run(long count)
{
	while (count-- > 0)
		chosen();
	return test_plugin_semaphore;
}
