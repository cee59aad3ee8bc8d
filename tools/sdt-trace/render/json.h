/* JSON Lines. A hit takes no printf and no allocation, as there can be millions a second. */
#pragma once

#include "sdt-trace/render/format.h"

extern const struct format json_format;
