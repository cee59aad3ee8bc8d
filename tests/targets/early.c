/* A guarded marker at each stage that runs before main(). The stages print as they were reached. */
#include "target.h"

MARKER(early);

static const char *stages[8];
static size_t stage_count;

static NOINLINE void reach(const char *stage)
{
	stages[stage_count++] = stage;
	if (ENABLED(early))
		FIRE(early, stage);
}

static void implementation(void)
{
	reach("main");
}

/* In a static program this runs before there is any thread-local storage. */
__attribute__((used)) static void (*resolve(void))(void)
{
	reach("resolver");
	return implementation;
}

__attribute__((ifunc("resolve"))) void chosen(void);

static void preinit(void)
{
	reach("preinit");
}

__attribute__((used, section(".preinit_array"))) static void (*preinit_entry)(void) = preinit;

__attribute__((constructor)) static void construct(void)
{
	reach("constructor");
}

int main(void)
{
	chosen();
	for (size_t i = 0; i < stage_count; i++)
		say("%s", stages[i]);
	return 0;
}
