/* Runs the cases of sites.S that its arguments name, and prints their results and tallies. */
#include <signal.h>
#include <unwind.h>

#include "../target.h"
#include "machine.h"

#define ROUNDS 12

struct site_case {
	const char *name;
	long (*run)(long round);
};

extern const struct site_case first_case[] __asm__("__start_cases");
extern const struct site_case end_of_cases[] __asm__("__stop_cases");

long fired, fault_pc, resume_pc;
static long faults;

void throw_if_odd(long round);

static _Unwind_Reason_Code keep_unwinding(int version UNUSED, _Unwind_Action actions,
					  _Unwind_Exception_Class kind UNUSED,
					  struct _Unwind_Exception *exception UNUSED,
					  struct _Unwind_Context *context UNUSED,
					  void *argument UNUSED)
{
	CHECK(!(actions & _UA_END_OF_STACK));
	return _URC_NO_REASON;
}

void throw_if_odd(long round)
{
	static struct _Unwind_Exception exception;

	if (round % 2) {
		_Unwind_ForcedUnwind(&exception, keep_unwinding, NULL);
		CHECK(!"the unwinder found a landing pad");
	}
}

static void on_fault(int signal_number, siginfo_t *info, void *context)
{
	static const long word = 42;
	mcontext_t *saved = &((ucontext_t *)context)->uc_mcontext;

	CHECK((long)saved->SAVED_PC == fault_pc);
	if (signal_number == SIGFPE || signal_number == SIGILL)
		CHECK((long)info->si_addr == fault_pc);
	saved->SAVED_PC = resume_pc;
	saved->SAVED_POINTER = (greg_t)&word;
	faults++;
}

static void run_case(const struct site_case *site)
{
	unsigned long digest = 0;

	fired = 0;
	faults = 0;
	for (long round = 0; round < ROUNDS; round++)
		digest = digest * 1000003 + (unsigned long)site->run(round);
	say("%s fired %ld faults %ld digest %lx", site->name, fired, faults, digest);
}

int main(int argc, char **argv)
{
	static const int signals[] = {SIGSEGV, SIGFPE, SIGILL, SIGTRAP};
	struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};

	for (size_t i = 0; i < COUNT_OF(signals); i++)
		CHECK(sigaction(signals[i], &action, NULL) == 0);
	for (int i = 1; i < argc; i++) {
		for (const struct site_case *site = first_case; site != end_of_cases; site++) {
			if (strcmp(site->name, argv[i]) == 0)
				run_case(site);
		}
	}
	return 0;
}
