/* Work by hand-written instructions: runs the GROUPS of forms.S, and handles their faults. */
#include <signal.h>
#include <sys/mman.h>

#include "../rounds/rounds.h"
#include "../target.h"
#include "machine.h"

/* The second of the two pages cannot be touched until a fault has been handled. */
typedef uint64_t group(char *pages, size_t page_size);

#ifndef GROUPS
#define GROUPS branch_forms
#endif

group GROUPS;

/* The code says where the fault must appear to be, and where to go on, or 0 to try again. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
	mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;
	uintptr_t address = (uintptr_t)info->si_addr, page = (uintptr_t)getpagesize();

	CHECK(saved->SAVED_PC == saved->SAVED_FAULT_PC);
	CHECK(signal == SIGSEGV || signal == SIGBUS || address == (uintptr_t)saved->SAVED_FAULT_PC);
	saved->SAVED_SUM = (greg_t)fold(saved->SAVED_SUM, signal << 8 | info->si_code);
	if (saved->SAVED_RESUME_PC)
		saved->SAVED_PC = saved->SAVED_RESUME_PC;
	else
		CHECK(mprotect((void *)(address & -page), page, PROT_READ | PROT_WRITE) == 0);
}

static void on_urgent(int signal UNUSED)
{
}

uint64_t work(void)
{
	static group *const groups[] = {GROUPS};
	struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
	size_t page = (size_t)getpagesize();
	char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t sum = 0;

	CHECK(mprotect(pages, page, PROT_READ | PROT_WRITE) == 0);
	CHECK(!sigaction(SIGSEGV, &action, NULL) && !sigaction(SIGBUS, &action, NULL) &&
	      !sigaction(SIGILL, &action, NULL) && !sigaction(SIGFPE, &action, NULL));
	CHECK(signal(SIGURG, on_urgent) != SIG_ERR);
	for (size_t i = 0; i < COUNT_OF(groups); i++)
		sum = fold(sum, groups[i](pages, page));
	CHECK(munmap(pages, 2 * page) == 0);
	return sum;
}
