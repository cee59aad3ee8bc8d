#include "sdt-trace/options/processes.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"
#define COMM_MAX 15
#define KERNEL_THREAD_FLAG 0x00200000
#define CANDIDATES_SHOWN 10
#define COMMAND_SHOWN 100 /* bytes */

/* The fields of /proc/PID/stat, counted from the one after the name. */
enum {
	STAT_STATE,
	STAT_PARENT,
	STAT_FLAGS = 6,
	STAT_THREADS = 17
};

struct process {
	pid_t pid;
	pid_t parent;
	char *comm;
	char *program;		/* its file; NULL if that cannot be told */
	struct bytes arguments; /* each ends with a NUL */
	bool is_forbidden;	/* to this user */
	const char *unfit;	/* why nobody can trace it, or NULL */
};

struct census {
	struct process *items;
	size_t count;
	size_t capacity;
};

struct matches {
	const struct process **items;
	size_t count;
	size_t capacity;
};

static void add_pid(struct processes *processes, pid_t pid)
{
	vec_each(known, &processes->pids)
		if (*known == pid)
			return;
	exit_unless(vec_push(&processes->pids, pid));
}

static bool add_numbers(struct processes *processes, const char *text)
{
	while (*text) {
		char *end;
		unsigned long long pid = strtoull(text, &end, 10);

		if (!is_digit(*text) || !pid || pid > INT_MAX)
			return false;
		add_pid(processes, (pid_t)pid);
		text = end + strspn(end, SPACES);
	}
	return true;
}

/* Spaces part numbers only, since a name may hold some, as "Web Content" does. */
static bool add_item(struct processes *processes, char *item)
{
	size_t length;

	item += strspn(item, SPACES);
	for (length = strlen(item); length && is_space(item[length - 1]); length--)
		item[length - 1] = '\0';
	if (!length || *item == '-')
		return false;
	if (!item[strspn(item, DIGITS SPACES)])
		return add_numbers(processes, item);

	char *name = or_exit(strdup(item));

	exit_unless(vec_push(&processes->names, name));
	return true;
}

bool processes_add(struct processes *processes, const char *text)
{
	AUTO_FREE char *copy = or_exit(strdup(text));

	for (char *rest = copy; rest;) {
		if (!add_item(processes, strsep(&rest, ","))) {
			report("-p takes process ids or names, such as 12,34 or nginx, not '%s'%s",
			       text, *text ? "" : "; did pidof or pgrep find nothing?");
			return false;
		}
	}
	return true;
}

static bool read_entry(pid_t pid, const char *name, struct bytes *out)
{
	AUTO_FREE char *path = print_text("/proc/%d/%s", pid, name);
	int result = bytes_read_file(out, path);

	exit_unless(result != -ENOMEM);
	return result == 0;
}

static bool read_stat(struct process *process)
{
	AUTO_VEC struct bytes stat = {0};

	if (!read_entry(process->pid, "stat", &stat))
		return false;

	char *open = strchr((char *)stat.items, '(');
	char *close = strrchr((char *)stat.items, ')');
	char *fields[STAT_THREADS + 1];

	if (!open || !close || !close[1])
		return false;

	char *rest = close + 2;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		fields[i] = strsep(&rest, " ");
		if (!fields[i])
			return false;
	}
	process->comm = or_exit(strndup(open + 1, (size_t)(close - open - 1)));
	process->parent = (pid_t)strtol(fields[STAT_PARENT], NULL, 10);
	/* A first thread that has ended is a zombie too, while the others run on. */
	if (strchr("ZX", *fields[STAT_STATE]) && strtol(fields[STAT_THREADS], NULL, 10) <= 1)
		process->unfit = "has ended";
	else if (strtoul(fields[STAT_FLAGS], NULL, 10) & KERNEL_THREAD_FLAG)
		process->unfit = "is a kernel thread";
	return true;
}

/* The link takes the same right as the process's maps, without which nothing can be traced. */
static void read_program(struct process *process)
{
	static const char deleted[] = " (deleted)";
	AUTO_FREE char *link = print_text("/proc/%d/exe", process->pid);
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	if (length < 0) {
		process->is_forbidden = errno == EACCES || errno == EPERM;
		return;
	}
	if (ends_with(path, path + length, deleted))
		length -= (ssize_t)strlen(deleted);
	process->program = or_exit(strndup(path, (size_t)length));
}

static bool take_census(struct census *census)
{
	DIR *folder = opendir("/proc");

	if (!folder) {
		report("cannot look for a process's name in /proc: %s", strerror(errno));
		return false;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct process process = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};

		if (process.pid <= 0 || process.pid == getpid() || !read_stat(&process))
			continue;
		read_program(&process);
		if (!read_entry(process.pid, "cmdline", &process.arguments))
			vec_free(&process.arguments);
		exit_unless(vec_push(census, process));
	}
	closedir(folder);
	return true;
}

static void free_census(struct census *census)
{
	vec_each(process, census) {
		free(process->comm);
		free(process->program);
		vec_free(&process->arguments);
	}
	vec_free(census);
}

/* Servers write titles over their arguments: "nginx: worker process", "redis-server *:6379". */
static bool has_title(const struct process *process, const char *name)
{
	if (!process->arguments.count)
		return false;

	const char *first = (const char *)process->arguments.items;
	AUTO_FREE char *word = or_exit(strndup(first, strcspn(first, ": ")));

	/* Only a path is cut at its slashes, and not a title that ends with one. */
	return !strcmp(base_name(word), name) ||
	       (!strcmp(base_name(first), name) && access(first, F_OK) == 0);
}

/* The kernel keeps the start of a script's name, and the interpreter's arguments have the rest. */
static bool is_long_script(const struct process *process, const char *name)
{
	const char *arguments = (const char *)process->arguments.items;

	if (strlen(process->comm) != COMM_MAX || !starts_with(name, process->comm))
		return false;
	for (size_t at = 0; at < process->arguments.count; at += strlen(arguments + at) + 1)
		if (!strcmp(base_name(arguments + at), name))
			return true;
	return false;
}

/* The path finds a program that has been replaced since, and the inode one in a container. */
static bool runs_file(const struct process *process, const char *path)
{
	AUTO_FREE char *link = print_text("/proc/%d/exe", process->pid);
	AUTO_FREE char *real = realpath(path, NULL);
	struct stat wanted;
	struct stat running;

	if (process->program && !strcmp(process->program, real ? real : path))
		return true;
	return stat(path, &wanted) == 0 && stat(link, &running) == 0 &&
	       wanted.st_dev == running.st_dev && wanted.st_ino == running.st_ino;
}

static bool is_named(const struct process *process, const char *name)
{
	if (!strcmp(process->comm, name))
		return true;
	if (strchr(name, '/'))
		return runs_file(process, name);
	return (process->program && !strcmp(base_name(process->program), name)) ||
	       has_title(process, name) || is_long_script(process, name);
}

static bool descends_from(const struct census *census, pid_t pid, pid_t ancestor)
{
	/* The census is not of one moment, so reused pids could make a circle. */
	for (size_t steps = 0; pid && pid != ancestor && steps < census->count; steps++) {
		pid_t parent = 0;

		vec_each(process, census)
			if (process->pid == pid)
				parent = process->parent;
		pid = parent;
	}
	return pid == ancestor;
}

/* The match from which all the others descend, or NULL. */
static const struct process *find_master(const struct census *census, const struct matches *matches)
{
	const struct process *master = matches->items[0];

	vec_each(match, matches)
		if (descends_from(census, master->pid, (*match)->pid))
			master = *match;
	vec_each(match, matches)
		if (!descends_from(census, (*match)->pid, master->pid))
			return NULL;
	return master;
}

static char *command_line(const struct process *process)
{
	size_t length = process->arguments.count;

	while (length && !process->arguments.items[length - 1])
		length--;
	if (!length)
		return print_text("[%s]", process->comm);

	char *line = allocate(length + 1, 1);

	for (size_t i = 0; i < length; i++)
		line[i] = (char)(process->arguments.items[i] ? process->arguments.items[i] : ' ');
	return line;
}

static void list_candidates(const struct matches *matches)
{
	for (size_t i = 0; i < MIN(matches->count, (size_t)CANDIDATES_SHOWN); i++) {
		AUTO_FREE char *line = command_line(matches->items[i]);

		report("%9d  %.*s%s", matches->items[i]->pid, COMMAND_SHOWN, line,
		       strlen(line) > COMMAND_SHOWN ? "..." : "");
	}
	if (matches->count > CANDIDATES_SHOWN)
		report("%9s  and %zu more", "", matches->count - CANDIDATES_SHOWN);
}

static void report_unknown(const struct census *census, const char *name)
{
	AUTO_VEC struct matches near = {0};

	vec_each(process, census) {
		AUTO_FREE char *line = command_line(process);

		if (process->unfit && is_named(process, name)) {
			report("cannot trace '%s': process %d %s", name, process->pid,
			       process->unfit);
			return;
		}
		/* A sudo or a shell that runs this command has the name among its arguments. */
		if (!process->unfit &&
		    (strcasestr(process->comm, name) || strcasestr(line, name)) &&
		    !descends_from(census, getppid(), process->pid))
			exit_unless(vec_push(&near, process));
	}
	report("no process is named '%s'; %s", name,
	       near.count ? "if you mean one of these, give -p its id:"
			  : "give -p an id from ps, or start the program after --");
	list_candidates(&near);
}

static const struct process *find_named(const struct census *census, const char *name, bool follows)
{
	AUTO_VEC struct matches matches = {0};
	bool any_is_allowed = false;

	vec_each(process, census) {
		if (!process->unfit && is_named(process, name)) {
			exit_unless(vec_push(&matches, process));
			any_is_allowed |= !process->is_forbidden;
		}
	}
	/* Where all are forbidden, the attach says what it would take. */
	vec_keep(match, &matches, !any_is_allowed || !(*match)->is_forbidden);
	if (!matches.count) {
		report_unknown(census, name);
		return NULL;
	}

	const struct process *master = find_master(census, &matches);

	if (master && (follows || matches.count == 1))
		return master;
	report("%zu processes are named '%s'; give -p the id of one, or several as in -p %d,%d%s:",
	       matches.count, name, matches.items[0]->pid, matches.items[matches.count - 1]->pid,
	       master ? ", or leave out --no-follow" : "");
	list_candidates(&matches);
	return NULL;
}

bool processes_find(struct processes *processes, bool follows, pid_t **pids, size_t *count)
{
	__attribute__((cleanup(free_census))) struct census census = {0};

	if (processes->names.count && !take_census(&census))
		return false;
	vec_each(name, &processes->names) {
		const struct process *process = find_named(&census, *name, follows);

		if (!process)
			return false;
		add_pid(processes, process->pid);
	}
	*count = processes->pids.count;
	*pids = allocate(*count, sizeof(**pids));
	for (size_t i = 0; i < *count; i++)
		(*pids)[i] = processes->pids.items[i];
	return true;
}

void processes_free(struct processes *processes)
{
	vec_each(name, &processes->names)
		free(*name);
	vec_free(&processes->names);
	vec_free(&processes->pids);
}
