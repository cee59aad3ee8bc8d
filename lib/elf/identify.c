#include "elf/identify.h"

#include <ar.h>
#include <sys/stat.h>

#include "elf/internal.h"

int identify_file_type(const char *path, mode_t mode, struct error *err)
{
	const char *kind = "a device";

	if (S_ISREG(mode))
		return 0;
	if (S_ISDIR(mode))
		return fail(err, EISDIR, "%s is a directory; name a program or library in it",
			    path);
	if (S_ISFIFO(mode))
		kind = "a pipe";
	else if (S_ISSOCK(mode))
		kind = "a socket";
	return fail(err, ENOEXEC, "%s is %s, not an ELF file", path, kind);
}

/* Cuts the next word out of a line; "" at its end. */
static char *next_word(char **line)
{
	char *word = *line + strspn(*line, " \t");

	*line = word + strcspn(word, " \t");
	if (**line)
		*(*line)++ = '\0';
	return word;
}

static int fail_script(const char *path, char *line, struct error *err)
{
	line[strcspn(line, "\r\n")] = '\0';

	const char *interpreter = next_word(&line), *slash = strrchr(interpreter, '/');

	/* env only finds the real interpreter, which follows its options and settings. */
	if (strcmp(slash ? slash + 1 : interpreter, "env") == 0) {
		const char *word;

		do
			word = next_word(&line);
		while (word[0] == '-' || strchr(word, '='));
		if (word[0])
			interpreter = word;
	}
	if (!interpreter[0])
		return fail(err, ENOEXEC, "%s is a script, not an ELF file", path);
	return fail(err, ENOEXEC, "%s is a script, not an ELF file; try its interpreter, %s", path,
		    interpreter);
}

int identify_contents(const char *path, int fd, size_t size, struct error *err)
{
	char head[256] = {0};
	/* Files in /proc have no size, and a read of some of them takes data from other readers. */
	ssize_t got = size ? TEMP_FAILURE_RETRY(pread(fd, head, sizeof(head) - 1, 0)) : 0;

	if (got < 0)
		return fail_errno(err, "cannot read %s", path);
	if (got == 0)
		return fail(err, ENOEXEC, "%s is empty, not an ELF file", path);
	if (memcmp(head, "#!", 2) == 0)
		return fail_script(path, head + 2, err);
	if (memcmp(head, ARMAG, SARMAG) == 0)
		return fail(err, ENOEXEC,
			    "%s is a static library, whose markers have no addresses yet; name a "
			    "program that is linked with it",
			    path);
	if (memcmp(head, ELFMAG, SELFMAG) != 0)
		return fail(err, ENOEXEC, "%s is not an ELF file", path);
	if ((size_t)got < (head[EI_CLASS] == ELFCLASS32 ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr)))
		return fail(
			err, EBADMSG,
			"%s is truncated: it ends inside its ELF header; copy or install it again",
			path);
	return 0;
}
