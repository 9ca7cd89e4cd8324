/* How shared test code fails. Criterion's suites link require.c; a fuzzer has its own. */
#ifndef TESTS_SUPPORT_REQUIRE_H
#define TESTS_SUPPORT_REQUIRE_H

__attribute__((format(printf, 1, 2))) _Noreturn void fail_test(const char *format, ...);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : fail_test(__VA_ARGS__))
#define REQUIRE_OK(call) REQUIRE((call) == TP_OK, "%s: %s", #call, tp_last_error())

#endif
