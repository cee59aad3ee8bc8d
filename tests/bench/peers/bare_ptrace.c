/*
 * usage: bare_ptrace PID SITE SEMAPHORE
 *
 * The least that a breakpoint tracer can do, for one thread that waits in a system call and one
 * marker, given by run-time addresses. The trap replaces the marker's nop, so nothing has to be
 * stepped over: a hit is a wait, a read of the registers and the clock, and a continue. It says
 * "ready" once armed, and its count on SIGINT.
 */
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "../../targets/target.h"

#ifdef __x86_64__
static const uint8_t trap[] = {0xcc};
#else
static const uint32_t trap[] = {0xd4200000};
#endif

static pid_t pid;
static int memory;
static off_t site, semaphore;
static uint8_t nop[sizeof(trap)];
static volatile long hits;
static volatile int64_t last_time;

static void patch(const void *code, uint16_t enabled)
{
	CHECK(pwrite(memory, code, sizeof(trap), site) == sizeof(trap));
	CHECK(pwrite(memory, &enabled, sizeof(enabled), semaphore) == sizeof(enabled));
}

/* The target is idle by now, so the loop is in waitpid(). The exit detaches. */
static void finish(int number UNUSED)
{
	patch(nop, 0);
	say("delivered=%ld lost=0", hits);
	_exit(0);
}

static void take_hit(void)
{
	struct user_regs_struct registers;
	struct iovec vector = {&registers, sizeof(registers)};

	CHECK(ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &vector) == 0);
#ifdef __x86_64__
	CHECK(registers.rip == site + sizeof(trap));
#else
	CHECK(registers.pc == (uint64_t)site);
	registers.pc += sizeof(trap);
	CHECK(ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &vector) == 0);
#endif
	last_time = now_ns();
	hits++;
}

int main(int argc, char **argv)
{
	struct sigaction action = {.sa_handler = finish};
	char path[64];
	int status;

	CHECK(argc == 4);
	pid = (pid_t)number(argv[1]);
	site = number(argv[2]);
	semaphore = number(argv[3]);
	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	CHECK(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0);
	memory = open(path, O_RDWR);
	CHECK(pread(memory, nop, sizeof(nop), site) == sizeof(nop));
	patch(trap, 1);
	CHECK(sigaction(SIGINT, &action, NULL) == 0);
	say("ready");

	for (;;) {
		CHECK(waitpid(pid, &status, __WALL) == pid);
		CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == SIGTRAP);
		take_hit();
		CHECK(ptrace(PTRACE_CONT, pid, 0, 0) == 0);
	}
}
