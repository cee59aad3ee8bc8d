#include "arch/capstone.h"

#include <dlfcn.h>

#include "base/shortage.h"

#ifdef CAPSTONE_SONAME

#define FIND(name) (*(void **)&calls->name = dlsym(library, "cs_" #name))

int capstone_find(struct capstone *calls, struct error *err)
{
	KEEP_SHORTAGE;

	shortage_watch();

	void *library = dlopen(CAPSTONE_SONAME, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	bool found = library && FIND(open) && FIND(close) && FIND(option) && FIND(strerror) &&
		     FIND(malloc) && FIND(free) && FIND(disasm_iter) && FIND(reg_name) &&
		     FIND(regs_access);

	if (!found)
		return fail(err, is_shortage(errno) ? errno : ENOPKG,
			    "cannot load capstone, which decodes instructions: %s", dlerror());
	dlclose(library);
	return 0;
}

#else

int capstone_find(struct capstone *calls, struct error *err)
{
	(void)err;
	*calls = (struct capstone){
		.open = cs_open,
		.close = cs_close,
		.option = cs_option,
		.strerror = cs_strerror,
		.malloc = cs_malloc,
		.free = cs_free,
		.disasm_iter = cs_disasm_iter,
		.reg_name = cs_reg_name,
		.regs_access = cs_regs_access,
	};
	return 0;
}

#endif
