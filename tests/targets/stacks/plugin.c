/* Built twice, with frames of different sizes at the same addresses. */
#ifndef INNER
#define INNER first_inner
#define ROOM 256
#endif

void plugin_enter(void (*report)(long), long id);

static __attribute__((noipa)) void INNER(void (*report)(long), long id)
{
	char room[ROOM];

	report(id);
	__asm__ volatile("" : : "r"(room) : "memory");
}

void plugin_enter(void (*report)(long), long id)
{
	INNER(report, id);
	__asm__ volatile("");
}
