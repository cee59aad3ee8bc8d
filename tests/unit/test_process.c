/* What /proc says, against what this process knows of itself. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

#include "proc/maps.h"
#include "proc/refusal.h"
#include "proc/status.h"
#include "proc/threads.h"
#include "proc/vdso.h"
#include "unit/workshop.h"

#define DEADLINE_SECONDS 60
#define BIT(signal) (UINT64_C(1) << ((signal)-1))

static int read_text(struct maps *maps, const char *text)
{
	AUTO_CLOSE int fd = memfd_create("maps", MFD_CLOEXEC);

	REQUIRE(write(fd, text, strlen(text)) >= 0);
	return maps_read_fd(maps, fd, NULL);
}

static void lines_of_maps(void)
{
	struct maps maps = {0};

	REQUIRE(read_text(
			&maps,
			"1000-3000 r-xp 0001f000 103:1a 987654321012   /a b/c  d (deleted)\n"
			"3000-4000 rw-s 00000000 00:00 0 \n"
			"ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0   [vsyscall]\n") ==
		0);
	REQUIRE(maps.mappings.count == 3);

	const struct mapping *first = maps.mappings.items;

	CU_ASSERT(first->start == 0x1000 && first->end == 0x3000 && first->file_offset == 0x1f000);
	CU_ASSERT(first->device == makedev(0x103, 0x1a) && first->inode == 987654321012);
	CU_ASSERT(first->readable && !first->writable && first->executable && !first->shared);
	CU_ASSERT_STRING_EQUAL(first->path, "/a b/c  d (deleted)");
	CU_ASSERT(first[1].writable && first[1].shared && !first[1].path[0]);
	CU_ASSERT(!maps_find(&maps, 0xfff) && !maps_find(&maps, 0x4000));
	CU_ASSERT(maps_find(&maps, 0x2fff) == first && maps_find(&maps, 0x3000) == first + 1);
	CU_ASSERT(maps_find(&maps, 0xffffffffff600000) == first + 2);

	REQUIRE(read_text(&maps, "1000-3000 r--p 0 0:0 0\n3000-4000 r--p 0 0:0 0\n2000-5000 rw-p 0 "
				 "0:0 0\n") == 0);
	CU_ASSERT(maps.mappings.count == 2 && maps.mappings.items[0].end == 0x2000);
	CU_ASSERT(read_text(&maps, "") == 0 && maps.mappings.count == 0);
	CU_ASSERT_EQUAL(read_text(&maps, "1000-2000 r-\n"), -EBADMSG);
	maps_free(&maps);
}

static void status_of_this_thread(void)
{
	struct status status;
	sigset_t blocked;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGWINCH, SIG_IGN);
	/* A name cannot pass for another line. */
	prctl(PR_SET_NAME, "\nPPid:\t1\n");

	REQUIRE(status_read(gettid(), &status, NULL) == 0);
	CU_ASSERT(status.state == 'R' && status.pid == getpid() && status.parent == getppid());
	CU_ASSERT(status.own_pid == getpid() && status.own_tid == gettid());
	CU_ASSERT(status.uid[0] == getuid() && status.uid[1] == geteuid() &&
		  status.gid[0] == getgid());
	CU_ASSERT((status.blocked & BIT(SIGUSR2)) && (status.ignored & BIT(SIGWINCH)));
	CU_ASSERT(!(status.caught & BIT(SIGWINCH)) && status.mapped_bytes > 0);
	CU_ASSERT_EQUAL(status.seccomp_mode, (uint32_t)prctl(PR_GET_SECCOMP));
	prctl(PR_SET_NAME, "test_process");
}

static bool has(const struct pids *pids, pid_t wanted)
{
	vec_each(pid, pids)
		if (*pid == wanted)
			return true;
	return false;
}

static pid_t start_sleeper(void)
{
	pid_t pid = fork();

	REQUIRE(pid >= 0);
	if (pid == 0) {
		sleep(DEADLINE_SECONDS);
		_exit(0);
	}
	return pid;
}

static void end(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

static void *fork_from_a_thread(void *unused)
{
	AUTO_VEC struct pids pids = {0};
	pid_t child = start_sleeper();
	struct status status;

	CU_ASSERT(process_threads(getpid(), &pids, NULL) == 0 && pids.count == 2);
	CU_ASSERT(has(&pids, getpid()) && has(&pids, gettid()));
	CU_ASSERT(process_children(getpid(), &pids, NULL) == 0 && pids.count == 2 &&
		  has(&pids, child));
	CU_ASSERT(status_read(gettid(), &status, NULL) == 0 && status.pid == getpid() &&
		  status.own_tid == gettid());
	end(child);
	return unused;
}

static void threads_and_the_children_of_each(void)
{
	pid_t child = start_sleeper();
	pthread_t thread;

	alarm(DEADLINE_SECONDS);
	REQUIRE(pthread_create(&thread, NULL, fork_from_a_thread, NULL) == 0);
	pthread_join(thread, NULL);
	end(child);
}

static void refusals_name_their_rule(void)
{
	AUTO_VEC struct pids pids = {0};
	pid_t child = start_sleeper();
	struct maps maps = {0};
	struct status status;
	struct error err;
	siginfo_t info;

	alarm(DEADLINE_SECONDS);
	REQUIRE(ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0);
	CU_ASSERT_EQUAL(process_explain_refusal(child, EPERM, &err), -EPERM);
	CHECK(strstr(err.text, "another tracer") && strstr(err.text, "test_process"), "%s",
	      err.text);

	kill(child, SIGKILL);
	REQUIRE(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) == 0);
	CU_ASSERT_EQUAL(maps_read(&maps, child, &err), -ESRCH);
	CHECK(strstr(err.text, "zombie"), "%s", err.text);

	end(child);
	CU_ASSERT_EQUAL(process_explain_refusal(child, EPERM, &err), -ESRCH);
	CHECK(strstr(err.text, "there is no process"), "%s", err.text);
	CU_ASSERT_EQUAL(status_read(child, &status, NULL), -ESRCH);
	CU_ASSERT_EQUAL(process_threads(child, &pids, NULL), -ESRCH);
	CU_ASSERT_EQUAL(process_children(child, &pids, NULL), -ESRCH);
	maps_free(&maps);
}

/* SIGXFSZ would end this program, as it would a host. */
static void no_copy_passes_the_limit_on_files(void)
{
	struct rlimit before;
	struct object *vdso;

	REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
	REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, before.rlim_max}) == 0);

	int result = vdso_open(&vdso, NULL);

	REQUIRE(setrlimit(RLIMIT_FSIZE, &before) == 0);
	CU_ASSERT(result < 0 && !vdso);
}

UNIT_MAIN("process", TEST(lines_of_maps), TEST(status_of_this_thread),
	  TEST(threads_and_the_children_of_each), TEST(refusals_name_their_rule),
	  TEST(no_copy_passes_the_limit_on_files))
