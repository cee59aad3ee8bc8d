/*
 * Transfers that block half way. Each says "pid N", and its peer starts to read at the next line.
 * The pieces of a vector are of many sizes, empty ones too, so a cut can fall anywhere.
 */
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "target.h"

#define LARGE (2 << 20)
#define PIECES 200

static unsigned char sent[LARGE], received[LARGE];
static struct iovec pieces[PIECES];
static int ends[2], passed_fds;
static pthread_t reader;

void work(void);

__attribute__((noipa)) void work(void)
{
	__asm__ volatile("nop; nop; nop; nop; nop");
}

static void wait_for_word(void)
{
	char line[16];

	CHECK(hear(line, sizeof(line)));
}

static ssize_t take(size_t done, size_t size)
{
	char control[CMSG_SPACE(sizeof(int))];
	struct msghdr message = {.msg_iov = &(struct iovec){received + done, size},
				 .msg_iovlen = 1,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	ssize_t got = recvmsg(ends[0], &message, 0);

	if (got < 0 && errno == ENOTSOCK)
		return read(ends[0], received + done, size);
	passed_fds += message.msg_controllen > 0;
	return got;
}

/* In two halves, so that the writer can be disturbed in a later part of its work too. */
static void *drain(void *unused UNUSED)
{
	for (size_t done = 0, goal = LARGE / 2; goal <= LARGE; goal += LARGE / 2) {
		wait_for_word();
		for (ssize_t got; done < goal; done += (size_t)got)
			CHECK((got = take(done, goal - done)) > 0);
		say("read");
	}
	return NULL;
}

static void begin(bool is_pipe)
{
	size_t at = 0;

	for (size_t i = 0; i < LARGE; i++)
		sent[i] = (unsigned char)(i % 251);
	for (size_t i = 0; i < PIECES; at += pieces[i++].iov_len)
		pieces[i] = (struct iovec){sent + at, i + 1 == PIECES ? LARGE - at : i % 7 * 3001};
	CHECK((is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) == 0);
	allow_tracers();
	work();
	CHECK(pthread_create(&reader, NULL, drain, NULL) == 0);
	say("pid %d", getpid());
}

static void end(ssize_t result)
{
	CHECK(result == LARGE);
	CHECK(pthread_join(reader, NULL) == 0 && memcmp(sent, received, LARGE) == 0);
	CHECK(pieces[0].iov_base == sent && pieces[1].iov_len == 3001);
}

static void writev_to_pipe(void)
{
	begin(true);
	end(writev(ends[1], pieces, PIECES));
}

static void writev_to_socket(void)
{
	begin(false);
	end(writev(ends[1], pieces, PIECES));
}

static void sendmsg_with_descriptor(void)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
	struct msghdr message = {.msg_iov = pieces,
				 .msg_iovlen = PIECES,
				 .msg_control = control,
				 .msg_controllen = sizeof(control)};
	struct cmsghdr header = {.cmsg_len = CMSG_LEN(sizeof(int)),
				 .cmsg_level = SOL_SOCKET,
				 .cmsg_type = SCM_RIGHTS};

	memcpy(control, &header, sizeof(header)); /* descriptor 0 follows */
	begin(false);
	end(sendmsg(ends[1], &message, MSG_NOSIGNAL));
	CHECK(passed_fds == 1);
}

/* It asks for more than the file has. */
static void sendfile_to_socket(void)
{
	int file = memfd_create("file", 0);
	off_t offset = 0;

	begin(false);
	CHECK(write(file, sent, LARGE) == LARGE);
	end(sendfile(ends[1], file, &offset, LARGE + 100));
	CHECK(offset == LARGE);
}

/* ---- A stand-in for a shadow stack: a child that steps the writer out of the tracer's code ----
 */

#ifdef __x86_64__
#define PC rip
#define IS_RETURN(word) (((word)&0xfe) == 0xc2)
#else
#define PC pc
#define IS_RETURN(word) (((word)&0xfffffc1f) == 0xd65f0000)
#endif

static bool is_in_arena(pid_t pid, uintptr_t address)
{
	void *start, *stop;
	bool found = false;
	char line[512];

	snprintf(line, sizeof(line), "/proc/%d/maps", pid);

	FILE *maps = fopen(line, "re");

	while (fgets(line, sizeof(line), maps))
		found |= strstr(line, "sdtrace-arena") &&
			 sscanf(line, "%p-%p", &start, &stop) == 2 && address >= (uintptr_t)start &&
			 address < (uintptr_t)stop;
	fclose(maps);
	return found;
}

static void step_out(pid_t pid)
{
	struct user_regs_struct registers;
	struct iovec buffer = {&registers, sizeof(registers)};
	long steps = 0, returns = 0;

	CHECK(ptrace(PTRACE_SEIZE, pid, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, pid, 0, 0) == 0);
	CHECK(fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0); /* so that the call ends */
	for (;; steps++) {
		CHECK(waitpid(pid, NULL, __WALL) == pid);
		CHECK(ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &buffer) == 0);
		if (!is_in_arena(pid, registers.PC))
			break;
		returns += IS_RETURN(ptrace(PTRACE_PEEKTEXT, pid, registers.PC, 0));
		CHECK(ptrace(PTRACE_SINGLESTEP, pid, 0, 0) == 0);
	}
	CHECK(ptrace(PTRACE_DETACH, pid, 0, 0) == 0);
	say("%ld steps, %ld returns", steps, returns);
}

static void *step_when_told(void *unused UNUSED)
{
	pid_t writer = getpid();
	int status;

	wait_for_word();
	if (fork() == 0) {
		step_out(writer);
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
	return NULL;
}

static void stepped(void)
{
	pthread_t stepper;

	CHECK(pipe(ends) == 0 && pthread_create(&stepper, NULL, step_when_told, NULL) == 0);
	allow_tracers();
	say("pid %d", getpid());
	CHECK(write(ends[1], sent, LARGE) == fcntl(ends[1], F_GETPIPE_SZ));
	CHECK(pthread_join(stepper, NULL) == 0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"writev-to-pipe", writev_to_pipe},
		{"writev-to-socket", writev_to_socket},
		{"sendmsg", sendmsg_with_descriptor},
		{"sendfile", sendfile_to_socket},
		{"stepped", stepped},
	};

	return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
