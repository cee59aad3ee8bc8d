#include "sdt-trace/support/live.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/util.h"
#include "common/put.h"

#define DEFAULT_HEIGHT 24
#define ERASE_RIGHT "\x1b[K"
#define ERASE_DOWN "\x1b[J"
#define WRAP_OFF "\x1b[?7l"
#define WRAP_ON "\x1b[?7h"
#define FRAME_MARGIN 64 /* bytes, for the control codes before and after the lines */

/*
 * The terminal that shows live text, or -1. It is global because every message has to erase that
 * text first.
 */
static int shown_on = -1;

bool live_is_possible(int fd)
{
	const char *type = getenv("TERM");

	return isatty(fd) && !(type && !strcmp(type, "dumb"));
}

size_t live_height(int fd)
{
	struct winsize size;
	bool known = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 1;

	return (known ? (size_t)size.ws_row : DEFAULT_HEIGHT) - 1;
}

/* A background job leaves the terminal to the shell. A terminal with no foreground job is free. */
static bool is_ours(int fd)
{
	pid_t group = tcgetpgrp(fd);

	return group <= 0 || group == getpgrp();
}

void live_show(int fd, const char *text, size_t size)
{
	size_t height = live_height(fd), lines = 0;

	if (!is_ours(fd)) {
		shown_on = -1;
		return;
	}

	AUTO_FREE char *frame = malloc(size + height * strlen(ERASE_RIGHT) + FRAME_MARGIN);

	if (!frame)
		return;

	/* Drawing over the old lines does not flicker, nor push them into the scrollback. */
	char *to = put_literal(frame, "\r" WRAP_OFF);

	for (size_t at = 0; at < size && lines < height; at++) {
		if (text[at] == '\n') {
			to = put_literal(to, ERASE_RIGHT);
			lines++;
		}
		*to++ = text[at];
	}
	to = put_literal(to, ERASE_DOWN WRAP_ON);
	/* The cursor waits at the top, so that erasing never takes what others have printed. */
	if (lines)
		to = put_literal(put_unsigned(put_literal(to, "\x1b["), lines), "A");
	if (write(fd, frame, (size_t)(to - frame)) > 0)
		shown_on = fd;
}

void live_erase(void)
{
	static const char erase[] = "\r" ERASE_DOWN WRAP_ON;

	if (shown_on >= 0 && is_ours(shown_on) && write(shown_on, erase, strlen(erase)) < 0)
		return;
	shown_on = -1;
}
