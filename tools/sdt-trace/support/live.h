/* Text on a terminal that is drawn over and over: the status line, and the view of --interval. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether `fd` is a terminal that obeys control codes. */
bool live_is_possible(int fd);

/* The lines that a view may take. */
size_t live_height(int fd);

/*
 * Replaces what is shown with `text`, which is cut to fit. Nothing is drawn from the background.
 * Text that ends in a newline is a view; without one it is a status line.
 */
void live_show(int fd, const char *text, size_t size);

/* Makes way for text that stays. */
void live_erase(void);
