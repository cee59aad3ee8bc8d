/* The main() of a CUnit program: UNIT_MAIN("name", TEST(a), TEST(b)). */
#pragma once

#include <CUnit/Basic.h>

#define TEST(function)              \
	{                           \
#function, function \
	}

static inline int unit_run(const char *name, const CU_TestInfo *tests, size_t count)
{
	if (CU_initialize_registry() != CUE_SUCCESS)
		return 1;

	CU_pSuite suite = CU_add_suite(name, NULL, NULL);

	for (size_t i = 0; i < count; i++)
		CU_add_test(suite, tests[i].pName, tests[i].pTestFunc);
	CU_basic_set_mode(CU_BRM_VERBOSE);
	CU_basic_run_tests();

	int failed = CU_get_number_of_failures() > 0 || CU_get_number_of_tests_run() != count;

	CU_cleanup_registry();
	return failed;
}

#define UNIT_MAIN(name, ...)                                                    \
	int main(void)                                                          \
	{                                                                       \
		static const CU_TestInfo tests[] = {__VA_ARGS__};               \
		return unit_run(name, tests, sizeof(tests) / sizeof(tests[0])); \
	}
