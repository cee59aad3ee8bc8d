/* The library that the kernel maps into every process. */
#pragma once

#include "elf/object.h"

#define VDSO_NAME "[vdso]"

/* Opens a copy of this process's own vDSO, which is that of every process of its architecture. */
int vdso_open(struct object **out, struct error *err);
