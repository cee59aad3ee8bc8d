/* Work by hand-written instructions: runs each group of forms.S, and handles its faults. */
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../rounds/rounds.h"
#include "../target.h"

#define PAGE 4096

/* The second of the two pages cannot be touched until a fault has been handled. */
typedef uint64_t group(char *pages);

group rip_forms, branch_forms, call_forms, string_forms, locked_forms, flag_forms, system_forms,
	sse_forms, avx_forms, x87_forms, skipped_faults, retried_faults;

#ifndef GROUPS
#define GROUPS rip_forms
#endif

/* %r14 is where the fault must appear to be, and %r15 where to go on, or 0 to try again. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	uintptr_t address = (uintptr_t)info->si_addr;

	CHECK(registers[REG_RIP] == registers[REG_R14]);
	CHECK(signal == SIGSEGV || address == (uintptr_t)registers[REG_R14]);
	registers[REG_RBX] = (greg_t)fold(registers[REG_RBX], signal << 8 | info->si_code);
	if (registers[REG_R15])
		registers[REG_RIP] = registers[REG_R15];
	else
		CHECK(mprotect((void *)(address & -PAGE), PAGE, PROT_READ | PROT_WRITE) == 0);
}

static void on_urgent(int signal UNUSED)
{
}

uint64_t work(void)
{
	static group *const groups[] = {GROUPS};
	struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
	char *pages = mmap(NULL, 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t sum = 0;

	CHECK(mprotect(pages, PAGE, PROT_READ | PROT_WRITE) == 0);
	CHECK(!sigaction(SIGSEGV, &action, NULL) && !sigaction(SIGILL, &action, NULL) &&
	      !sigaction(SIGFPE, &action, NULL));
	CHECK(signal(SIGURG, on_urgent) != SIG_ERR);
	for (size_t i = 0; i < COUNT_OF(groups); i++)
		sum = fold(sum, groups[i](pages));
	CHECK(munmap(pages, 2 * PAGE) == 0);
	return sum;
}
