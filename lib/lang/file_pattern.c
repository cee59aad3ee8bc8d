#include "lang/file_pattern.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/shortage.h"
#include "base/text.h"

static struct file_identity identity_of(const struct stat *status)
{
	return (struct file_identity){status->st_dev, status->st_ino, (uint64_t)status->st_size};
}

static bool is_same_file(struct file_identity a, struct file_identity b)
{
	return a.size && a.size == b.size && a.device == b.device && a.inode == b.inode;
}

struct file_names file_names_of(const struct object *object)
{
	struct file_names file = {.path = object_path(object),
				  .soname = object_facts(object)->soname};
	struct stat status;

	if (fstat(object_fd(object), &status) == 0)
		file.identity = identity_of(&status);
	return file;
}

bool file_rule_is_path(const struct file_rule *rule)
{
	return rule->glob.text && strchr(rule->glob.text, '/');
}

bool file_rule_is_relative_glob(const struct file_rule *rule)
{
	return file_rule_is_path(rule) && rule->glob.text[0] != '/' &&
	       glob_has_wildcards(&rule->glob);
}

/* The file "libruby-3.1.so.3.1" also goes by "libruby-3.1.so", "libruby-3.1" and "libruby". */
static bool name_matches(const struct glob *glob, const char *name)
{
	for (const char *at = name; *at; at++) {
		size_t length = (size_t)(at - name);
		bool at_suffix = !strncmp(at, ".so", 3) && (at[3] == '\0' || at[3] == '.');
		bool at_version = at[0] == '-' && is_digit(at[1]);

		if ((at_suffix || at_version) && glob_matches(glob, name, length))
			return true;
		if (at_suffix && glob_matches(glob, name, length + 3))
			return true;
	}
	return glob_matches(glob, name, strlen(name));
}

/*
 * A process shows only the file that a link leads to, so Debian's redis-server would have to be
 * called redis-check-rdb. What the name leads to is compared, so a container's file of the same
 * path cannot be mistaken for the one that is seen from here.
 */
static bool is_link_beside(const struct glob *glob, const struct file_names *file)
{
	int folder_length = (int)(base_name(file->path) - file->path);
	char path[PATH_MAX];
	struct stat status;

	if (!file->identity.size || !folder_length || glob_has_wildcards(glob))
		return false;

	int length = snprintf(path, sizeof(path), "%.*s%s", folder_length, file->path, glob->text);

	return length < PATH_MAX && stat(path, &status) == 0 &&
	       is_same_file(identity_of(&status), file->identity);
}

static bool matches_anchored(const struct file_rule *rule, const char *path)
{
	const struct glob rest = {rule->glob.text + rule->folder_length, false};

	vec_each(linked, &rule->linked)
		if (strcmp(*linked, path) == 0)
			return true;
	if (!starts_with(path, rule->folder))
		return false;
	path += strlen(rule->folder);
	return glob_matches(&rest, path, strlen(path));
}

bool file_rule_matches(const struct file_rule *rule, const struct file_names *file)
{
	if (!file_rule_is_path(rule))
		return name_matches(&rule->glob, base_name(file->path)) ||
		       (file->soname && name_matches(&rule->glob, file->soname)) ||
		       is_link_beside(&rule->glob, file);
	if (is_same_file(rule->identity, file->identity))
		return true;
	/*
	 * The path matches even if the file differs: a process keeps the old file after an upgrade,
	 * and a container has a copy of its own.
	 */
	if (rule->real_path && !strcmp(rule->real_path, file->path))
		return true;
	if (rule->folder && matches_anchored(rule, file->path))
		return true;
	return glob_matches(&rule->glob, file->path, strlen(file->path));
}

int file_rule_bind(struct file_rule *rule, const struct object *object, struct error *err)
{
	char link[32];
	char target[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", object_fd(object));

	ssize_t length = readlink(link, target, sizeof(target));
	char *real_path = length > 0 ? strndup(target, (size_t)length) : NULL;

	if (length > 0 && !real_path)
		return fail_memory(err);
	free(rule->real_path);
	rule->real_path = real_path;
	rule->identity = file_names_of(object).identity;
	return 0;
}

/* Resolves the folders before the first wildcard, as far as they exist: a build may make more. */
static char *resolve_start(struct file_rule *rule, int directory_fd)
{
	const char *text = rule->glob.text;
	char start[32] = ".";

	if (directory_fd != AT_FDCWD)
		snprintf(start, sizeof(start), "/proc/self/fd/%d", directory_fd);
	for (size_t length = strcspn(text, "*?") + 1; length-- > 0;) {
		if (length > 0 && text[length - 1] != '/')
			continue;

		AUTO_FREE char *path = format_new("%s/%.*s", start, (int)length, text);
		AUTO_FREE char *real_path = path ? realpath(path, NULL) : NULL;

		rule->folder_length = length;
		if (real_path)
			return format_new("%s/", real_path[1] ? real_path : "");
		if (is_shortage(errno))
			break;
	}
	return NULL;
}

static char *append_escaped(char *to, const char *text, const char *special)
{
	for (; *text; *to++ = *text++)
		if (strchr(special, *text))
			*to++ = '\\';
	*to = '\0';
	return to;
}

/* A process shows the file that a link leads to, such as libplugin.so.1.2 for libplugin.so. */
static bool follow_links(struct file_rule *rule)
{
	const char *rest = rule->glob.text + rule->folder_length;
	AUTO_FREE char *pattern = malloc(2 * (strlen(rule->folder) + strlen(rest)) + 1);
	glob_t found = {0};

	if (!pattern)
		return false;
	append_escaped(append_escaped(pattern, rule->folder, "\\[*?"), rest, "\\[");

	bool is_complete = glob(pattern, GLOB_NOSORT, NULL, &found) != GLOB_NOSPACE &&
			   vec_reserve(&rule->linked, found.gl_pathc);

	for (size_t i = 0; is_complete && i < found.gl_pathc; i++) {
		char *real_path = realpath(found.gl_pathv[i], NULL);

		if (real_path)
			rule->linked.items[rule->linked.count++] = real_path;
		else
			is_complete = !is_shortage(errno);
	}
	globfree(&found);
	return is_complete;
}

int file_rule_anchor(struct file_rule *rule, int directory_fd, struct error *err)
{
	if (rule->folder)
		return 0;
	rule->folder = resolve_start(rule, directory_fd);
	if (!rule->folder)
		return fail_errno(err, "cannot find the folder where %s starts", rule->glob.text);
	return follow_links(rule) ? 0 : fail_memory(err);
}

void file_rule_free(struct file_rule *rule)
{
	vec_each(linked, &rule->linked)
		free(*linked);
	vec_free(&rule->linked);
	free(rule->folder);
	free(rule->glob.text);
	free(rule->real_path);
	*rule = (struct file_rule){0};
}
