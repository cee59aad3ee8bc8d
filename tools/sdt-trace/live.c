#include "live.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "buffer.h"

#define DEFAULT_HEIGHT 24
#define ERASE_RIGHT "\x1b[K"
#define ERASE_DOWN "\x1b[J"
#define WRAP_OFF "\x1b[?7l"
#define WRAP_ON "\x1b[?7h"

/* Any part of the program may have to report something, and so to erase this first. */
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

/* In the background the terminal is the shell's. One that controls nobody is there to be used. */
static bool is_ours(int fd)
{
	pid_t group = tcgetpgrp(fd);

	return group <= 0 || group == getpgrp();
}

void live_show(int fd, const char *text, size_t size)
{
	struct buffer frame = {0};
	size_t height = live_height(fd), lines = 0;

	if (!is_ours(fd)) {
		shown_on = -1;
		return;
	}
	/* Drawing over the old lines does not flicker, nor push them into the scrollback. */
	buffer_add_text(&frame, "\r" WRAP_OFF);
	for (size_t at = 0; at < size && lines < height; at++) {
		if (text[at] == '\n') {
			buffer_add_text(&frame, ERASE_RIGHT);
			lines++;
		}
		buffer_add(&frame, &text[at], 1);
	}
	buffer_add_text(&frame, ERASE_DOWN WRAP_ON);
	/* The cursor waits at the top, so that erasing never takes what others have printed. */
	if (lines) {
		buffer_add_text(&frame, "\x1b[");
		buffer_add_unsigned(&frame, lines);
		buffer_add_text(&frame, "A");
	}
	if (write(fd, frame.data, frame.size) > 0)
		shown_on = fd;
	buffer_free(&frame);
}

void live_erase(void)
{
	static const char erase[] = "\r" ERASE_DOWN WRAP_ON;

	if (shown_on >= 0 && is_ours(shown_on) && write(shown_on, erase, strlen(erase)) < 0)
		return;
	shown_on = -1;
}
