#include "aggregate/own_probes.h"

/* A block begins at a return and ends at an entry, so that no other thread can have it between. */
#define FREED "(address=hex(arg0)) if arg0"
#define ALLOCATED(size) "(address=hex(retval), size=u64(" size "))"
#define REALLOCATED "(address=hex(retval), size=u64(entry(arg1)), old=hex(entry(arg0)))"
#define STORED "(address=hex(i32(retval) ? 0 : *u64(entry(arg0))), size=u64(entry(arg2)))"

#define FIRST ALLOCATED("entry(arg0)")
#define SECOND ALLOCATED("entry(arg1)")

/* reallocarray, strdup and their kin call these. The forms of placement are left out. */
const struct allocator allocators[] = {
	{"free", "free", FREED, ALLOCATOR_FREES, true},
	{"free", "free_sized", FREED, ALLOCATOR_FREES, true},
	{"free", "free_aligned_sized", FREED, ALLOCATOR_FREES, true},
	{"free", "dallocx", FREED, ALLOCATOR_FREES, true},
	{"free", "sdallocx", FREED, ALLOCATOR_FREES, true},
	{"operator delete", "_Zd?Pv", FREED, ALLOCATOR_FREES, false},
	{"operator delete", "_Zd?Pvm", FREED, ALLOCATOR_FREES, false},
	{"operator delete", "_Zd?PvRKSt9nothrow_t", FREED, ALLOCATOR_FREES, false},
	{"operator delete", "_Zd?PvSt11align_val_t*", FREED, ALLOCATOR_FREES, false},
	{"operator delete", "_Zd?PvmSt11align_val_t", FREED, ALLOCATOR_FREES, false},
	{"malloc", "malloc", FIRST, ALLOCATOR_ALLOCATES, true},
	{"calloc", "calloc", ALLOCATED("entry(arg0) * entry(arg1)"), ALLOCATOR_ALLOCATES, true},
	{"realloc", "realloc", REALLOCATED, ALLOCATOR_REALLOCATES, true},
	{"memalign", "memalign", SECOND, ALLOCATOR_ALLOCATES, true},
	{"aligned_alloc", "aligned_alloc", SECOND, ALLOCATOR_ALLOCATES, true},
	{"posix_memalign", "posix_memalign", STORED, ALLOCATOR_ALLOCATES, true},
	{"valloc", "valloc", FIRST, ALLOCATOR_ALLOCATES, true},
	{"pvalloc", "pvalloc", FIRST, ALLOCATOR_ALLOCATES, false},
	{"mallocx", "mallocx", FIRST, ALLOCATOR_ALLOCATES, true},
	{"rallocx", "rallocx", REALLOCATED, ALLOCATOR_REALLOCATES, true},
	{"operator new", "_Znwm", FIRST, ALLOCATOR_ALLOCATES, false},
	{"operator new", "_ZnwmRKSt9nothrow_t", FIRST, ALLOCATOR_ALLOCATES, false},
	{"operator new", "_ZnwmSt11align_val_t*", FIRST, ALLOCATOR_ALLOCATES, false},
	{"operator new[]", "_Znam", FIRST, ALLOCATOR_ALLOCATES, false},
	{"operator new[]", "_ZnamRKSt9nothrow_t", FIRST, ALLOCATOR_ALLOCATES, false},
	{"operator new[]", "_ZnamSt11align_val_t*", FIRST, ALLOCATOR_ALLOCATES, false},
	{0},
};

/* The second is that of redis and of most C programs, and the third that of Rust's crates. */
const char *const allocator_prefixes[] = {"", "je_", "_rjem_", NULL};

/*
 * The best witness is called by the function in which the thread goes on: to catch an exception, to
 * run a deferred call after a recover, or to end a thread that was cancelled.
 */
const struct witness_function witness_functions[] = {
	{"__cxa_begin_catch()", WITNESS_CATCH, FEED_WITNESS},
	{"_Unwind_Resume()", WITNESS_CATCH, FEED_WITNESS},
	{"_ZN3std9panicking*7cleanup17h*()", WITNESS_CATCH, FEED_WITNESS},
	{"_RNv*_3std9panicking*7cleanup()", WITNESS_CATCH, FEED_WITNESS},
	{"runtime.deferreturn()", WITNESS_CATCH, FEED_WITNESS},
	{"__call_tls_dtors()", WITNESS_CATCH, FEED_WITNESS},
	/* On aarch64 the other two jump past the entry of the first. */
	{"__sigsetjmp(arg0)", WITNESS_SETJMP, FEED_WITNESS},
	{"setjmp(arg0)", WITNESS_SETJMP, FEED_WITNESS},
	{"_setjmp(arg0)", WITNESS_SETJMP, FEED_WITNESS},
	{"longjmp(arg0)", WITNESS_LONGJMP, FEED_WITNESS},
	{"__longjmp_chk(arg0)", WITNESS_LONGJMP, FEED_WITNESS},
	{"_Unwind_RaiseException()", WITNESS_TIME, FEED_WITNESS},
	{"runtime.gopanic()", WITNESS_TIME, FEED_WITNESS},
	{"swapcontext()", WITNESS_TIME, FEED_WITNESS},
	{"pthread_exit()", WITNESS_TIME, FEED_THREAD_END},
	{"runtime.Goexit()", WITNESS_TIME, FEED_THREAD_END},
	{0},
};
