/*
 * Makes one timed wait, of the kind that its argument names, and says how many milliseconds that
 * took. Without an argument it lists the kinds. Meanwhile, input makes a child exit, and SIGUSR1
 * has a second thread load the library that the next argument names. The kinds that wait alone
 * have no such thread, and so take another path through libc.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "target.h"

#ifdef EMULATED
#define WAIT_MS 10000
#else
#define WAIT_MS 2000
#endif

MARKER(waited);

static const struct timespec span = {.tv_sec = WAIT_MS / 1000};
static const struct timeval socket_span = {.tv_sec = WAIT_MS / 1000};
static int quiet[2], listener, epoll;
static struct epoll_event event;
static sigset_t never_sent, to_load;
static char byte;

static bool has_timed_out(long result)
{
	return result == -1 && errno == EAGAIN;
}

static bool in_epoll_wait(void)
{
	return epoll_wait(epoll, &event, 1, WAIT_MS) == 0;
}

static bool in_syscall(void)
{
	return syscall(SYS_epoll_pwait, epoll, &event, 1, WAIT_MS, NULL, 0) == 0;
}

#ifdef __x86_64__
/* The shapes of the wrapper in glibc 2.41, with and without a frame pointer. */
long late_number(long, long, long, long, long, long, long number);
long late_number_in_frame(long, long, long, long, long, long, long number);
__asm__(".text\n"
	"late_number: .cfi_startproc; mov %rcx, %r10; mov 8(%rsp), %rax; syscall; ret\n"
	".cfi_endproc\n"
	"late_number_in_frame: .cfi_startproc; push %rbp; mov %rsp, %rbp; mov %rcx, %r10\n"
	"mov 16(%rbp), %rax; syscall; leave; ret; nopl 256(%rax); ud2; .cfi_endproc");

static bool in_wrapper(void)
{
	return late_number(epoll, (long)&event, 1, WAIT_MS, 0, 0, SYS_epoll_wait) == 0;
}

static bool in_framed_wrapper(void)
{
	return late_number_in_frame(epoll, (long)&event, 1, WAIT_MS, 0, 0, SYS_epoll_wait) == 0;
}
#endif

static bool in_sigtimedwait(void)
{
	return has_timed_out(sigtimedwait(&never_sent, NULL, &span));
}

static bool in_recv(void)
{
	return has_timed_out(recv(quiet[0], &byte, 1, 0));
}

static bool in_read(void)
{
	return has_timed_out(read(quiet[0], &byte, 1));
}

static bool in_write(void)
{
	return has_timed_out(write(quiet[0], &byte, 1));
}

static bool in_send(void)
{
	return has_timed_out(send(quiet[0], &byte, 1, 0));
}

static bool in_accept(void)
{
	return has_timed_out(accept(listener, NULL, NULL));
}

static bool in_poll(void)
{
	return poll(NULL, 0, WAIT_MS) == 0;
}

static bool in_pselect(void)
{
	return pselect(0, NULL, NULL, NULL, &span, NULL) == 0;
}

static bool in_nanosleep(void)
{
	return nanosleep(&span, NULL) == 0;
}

static const struct kind {
	const char *name;
	bool (*wait)(void);
} kinds[] = {
	{"epoll_wait", in_epoll_wait},
	{"syscall", in_syscall},
#ifdef __x86_64__
	{"wrapper", in_wrapper},
	{"framed_wrapper", in_framed_wrapper},
#endif
	{"sigtimedwait", in_sigtimedwait},
	{"recv", in_recv},
	{"read", in_read},
	{"read_alone", in_read},
	{"write", in_write},
	{"write_alone", in_write},
	{"send", in_send},
	{"accept", in_accept},
	{"poll", in_poll},
	{"pselect", in_pselect},
	{"nanosleep", in_nanosleep},
};

static void *load(void *path)
{
	sigset_t all;
	int number;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	CHECK(sigwait(&to_load, &number) == 0 && dlopen(path, RTLD_NOW));
	return NULL;
}

static bool keeps_its_timeout(int fd)
{
	struct timeval now;

	return getsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &now, &(socklen_t){sizeof(now)}) == 0 &&
	       now.tv_sec == socket_span.tv_sec && now.tv_usec == 0;
}

static void prepare(char *library)
{
	pthread_t loader;

	allow_tracers();
	sigaddset(&never_sent, SIGUSR2);
	sigaddset(&to_load, SIGUSR1);
	sigprocmask(SIG_BLOCK, &never_sent, NULL);
	sigprocmask(SIG_BLOCK, &to_load, NULL);
	epoll = epoll_create1(0);
	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	CHECK(bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) == 0);
	CHECK(listen(listener, 1) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) == 0);
	CHECK(setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &socket_span, sizeof(socket_span)) ==
	      0);
	CHECK(setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &socket_span, sizeof(socket_span)) ==
	      0);
	CHECK(setsockopt(quiet[0], SOL_SOCKET, SO_SNDTIMEO, &socket_span, sizeof(socket_span)) ==
	      0);
	while (send(quiet[0], &byte, 1, MSG_DONTWAIT) == 1)
		continue;
	CHECK(!library || pthread_create(&loader, NULL, load, library) == 0);
}

static void run(const struct kind *kind)
{
	char line[16];

	say("ready");
	CHECK(hear(line, sizeof(line)));
	if (fork() == 0) {
		hear(line, sizeof(line));
		_exit(0);
	}
	say("waiting");

	int64_t start = now_ns();

	CHECK(kind->wait());
	say("took %ld", (long)((now_ns() - start) / 1000000));
	while (hear(line, sizeof(line)))
		continue;
	FIRE(waited);
	CHECK(keeps_its_timeout(quiet[0]) && keeps_its_timeout(listener));
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (argc == 1) {
			say("%s", kinds[i].name);
		} else if (argc == 3 && strcmp(argv[1], kinds[i].name) == 0) {
			prepare(strstr(argv[1], "_alone") ? NULL : argv[2]);
			run(&kinds[i]);
		}
	}
	return 0;
}
