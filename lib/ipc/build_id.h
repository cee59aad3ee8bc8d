/* A hash of the sources of the library and the monitor, which cmake/BuildId.cmake defines. */
#pragma once

#define BUILD_ID_LENGTH 40 /* hexadecimal digits */

extern const char library_build_id[BUILD_ID_LENGTH + 1];
