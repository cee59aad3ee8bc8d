/*
 * Sleeps in the system call that its argument names, again and again. Only SIGUSR1 may end a
 * sleep, and then with EINTR; SIGTERM ends the program. Without an argument it lists the calls.
 */
#include <linux/futex.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "target.h"

#define HOUR 3600
#define BRIEF_MS 200

MARKER(woken);

static const struct timespec hour = {.tv_sec = HOUR};
static volatile sig_atomic_t last_signal;
static int quiet[2], epoll, semaphores = -1;
static struct epoll_event event = {.events = EPOLLIN};
static sigset_t nothing, never_sent;
static char byte;

static long in_read(void)
{
	return read(STDIN_FILENO, &byte, 1);
}

/* A socket with a timeout is among the calls that the kernel never restarts. */
static long in_recv(void)
{
	return recv(quiet[0], &byte, 1, 0);
}

static long in_epoll_wait(void)
{
	return epoll_wait(epoll, &event, 1, -1);
}

static long in_epoll_pwait(void)
{
	return epoll_pwait(epoll, &event, 1, HOUR * 1000, &nothing);
}

static long in_poll(void)
{
	return poll(&(struct pollfd){.fd = quiet[0], .events = POLLIN}, 1, HOUR * 1000);
}

static long in_pselect(void)
{
	return pselect(0, NULL, NULL, NULL, &hour, &nothing);
}

static long in_nanosleep(void)
{
	return nanosleep(&hour, NULL);
}

static long in_sigtimedwait(void)
{
	return sigtimedwait(&never_sent, NULL, &hour);
}

static long in_sigsuspend(void)
{
	return sigsuspend(&nothing);
}

static long in_futex(void)
{
	static int word;

	return syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &hour, NULL, 0);
}

static long in_semop(void)
{
	if (semaphores < 0)
		semaphores = semget(IPC_PRIVATE, 1, 0600);
	return semop(semaphores, &(struct sembuf){.sem_op = -1}, 1);
}

static const struct call {
	const char *name;
	long (*sleep)(void);
} calls[] = {
	{"read", in_read},
	{"recv", in_recv},
	{"epoll_wait", in_epoll_wait},
	{"epoll_pwait", in_epoll_pwait},
	{"poll", in_poll},
	{"pselect", in_pselect},
	{"nanosleep", in_nanosleep},
	{"sigtimedwait", in_sigtimedwait},
	{"sigsuspend", in_sigsuspend},
	{"futex", in_futex},
	{"semop", in_semop},
};

static void note_signal(int signal_number)
{
	last_signal = signal_number;
}

static void prepare(void)
{
	struct sigaction action = {.sa_handler = note_signal};
	struct timeval timeout = {.tv_sec = HOUR};

	allow_tracers();
	CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGTERM, &action, NULL) == 0);
	sigemptyset(&nothing);
	sigemptyset(&never_sent);
	sigaddset(&never_sent, SIGUSR2);
	/* The calls that take a mask swap this one out, and must put it back. */
	CHECK(sigprocmask(SIG_BLOCK, &never_sent, NULL) == 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, quiet) == 0);
	CHECK(setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) == 0);
	epoll = epoll_create1(0);
	CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, quiet[0], &event) == 0);
}

static bool mask_is_intact(void)
{
	sigset_t mask;

	return sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGUSR2) &&
	       !sigismember(&mask, SIGUSR1);
}

static void sleep_in(const struct call *call)
{
	say("ready");
	for (int round = 0; last_signal != SIGTERM; round++) {
		last_signal = 0;

		long result = call->sleep();
		int error = errno;

		FIRE(woken, round);
		if (last_signal && result == -1 && error == EINTR && mask_is_intact())
			say("woken");
		else
			say("%s gave %ld, errno %d, after signal %d", call->name, result, error,
			    last_signal);
	}
	if (semaphores >= 0)
		semctl(semaphores, 0, IPC_RMID);
}

/* However often it is interrupted and restarted, a timeout runs out, and not early. */
static void time_out(void)
{
	say("ready");
	CHECK(in_read() == 1);

	int64_t start = now_ns();

	CHECK(epoll_wait(epoll, &event, 1, BRIEF_MS) == 0);
	CHECK(now_ns() - start >= BRIEF_MS * 1000000L);
	FIRE(woken, 0);
}

/* The listener's queue is full after one connection, so the second waits. */
static void connect_in_vain(int family)
{
	struct sockaddr_storage place = {.ss_family = (sa_family_t)family};
	struct sockaddr *address = (struct sockaddr *)&place;
	struct timeval brief = {.tv_usec = BRIEF_MS * 1000L};
	int listener = socket(family, SOCK_STREAM, 0), late = socket(family, SOCK_STREAM, 0);
	socklen_t size = sizeof(place);

	if (family == AF_INET)
		((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	CHECK(bind(listener, address, family == AF_INET ? size : sizeof(sa_family_t)) == 0);
	CHECK(listen(listener, 0) == 0 && getsockname(listener, address, &size) == 0);
	CHECK(connect(socket(family, SOCK_STREAM, 0), address, size) == 0);
	CHECK(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, -1) == 1);
	CHECK(setsockopt(late, SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)) == 0);
	say("ready");
	CHECK(in_read() == 1);
	say("connecting");
	CHECK(connect(late, address, size) < 0);
	CHECK(errno == (family == AF_INET ? EINPROGRESS : EAGAIN));
	FIRE(woken, 0);
}

int main(int argc, char **argv)
{
	prepare();
	if (argc > 1 && strcmp(argv[1], "timeout") == 0)
		time_out();
	if (argc > 1 && strcmp(argv[1], "tcp") == 0)
		connect_in_vain(AF_INET);
	if (argc > 1 && strcmp(argv[1], "unix") == 0)
		connect_in_vain(AF_UNIX);
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		if (argc == 1)
			say("%s", calls[i].name);
		else if (strcmp(argv[1], calls[i].name) == 0)
			sleep_in(&calls[i]);
	}
	return 0;
}
