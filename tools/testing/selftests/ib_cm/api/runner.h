/* SPDX-License-Identifier: GPL-2.0 */
/* Cases, checks and waiting. */
#ifndef SELFTEST_RUNNER_H
#define SELFTEST_RUNNER_H

#include <linux/delay.h>
#include <linux/jiffies.h>
#include <linux/kthread.h>
#include <linux/stringify.h>
#include <linux/types.h>

struct test_case {
	const char *name;
	void (*run)(void);
	bool ours_only;
};

#define CASE(fn)	{ .name = #fn, .run = fn }
/* For behaviour in which this module differs from the stock one on purpose. */
#define OURS(fn)	{ .name = #fn, .run = fn, .ours_only = true }

/* One list for each file in cases/, and then NULL */
extern const struct test_case *const subjects[];

#define for_each_row(row, table) \
	for (typeof(&(table)[0]) row = (table); row < (table) + ARRAY_SIZE(table); row++)

/* The distribution's ib_cm is loaded, not ours. */
extern bool stock;

/* Only a failing case waits this long, so it can be generous. */
#define PATIENCE	(20 * HZ)
#define HERE		(__FILE_NAME__ ":" __stringify(__LINE__))

/* fail() works in any context. give_up() ends the case's own thread. */
__printf(2, 3) void fail(const char *where, const char *fmt, ...);
extern struct completion case_thread_done;
#define give_up() kthread_complete_and_exit(&case_thread_done, 0)

/* Says, in any later failure, which row of a table was being tried. */
__printf(1, 2) void note(const char *fmt, ...);

/* Adds to the file "remarks", which lasts until the next case. From its thread only. */
__printf(1, 2) void remark(const char *fmt, ...);
/* A long case says so now and then, or is taken to hang. */
void making_progress(void);

bool check_true(const char *where, const char *what, bool ok);
bool check_eq(const char *where, const char *what, s64 got, s64 want);
bool check_mem(const char *where, const char *what, const void *got,
	       const void *want, size_t len);
bool check_took(const char *where, unsigned long from, unsigned long to,
		unsigned int ms);

#define CHECK(cond)		check_true(HERE, #cond, cond)
#define CHECK_EQ(got, want)	check_eq(HERE, #got, (__force s64)(got), (__force s64)(want))
#define CHECK_PTR(got, want)	check_true(HERE, #got " == " #want, (got) == (want))
#define CHECK_MEM(got, want, len) check_mem(HERE, #got, got, want, len)
#define CHECK_GID(got, want)	check_mem(HERE, #got, (got).raw, (want).raw, 16)
/* A lower bound only: an emulated guest can be late by any amount. */
#define CHECK_TOOK(from, to, ms) check_took(HERE, from, to, ms)
#define REQUIRE(cond)		do { if (!CHECK(cond)) give_up(); } while (0)

bool keep_waiting(const char *where, const char *what, unsigned long since);

#define __WAIT_FOR(where, what, cond)					\
	do {								\
		unsigned long __since = jiffies;			\
									\
		while (!(cond) && keep_waiting(where, what, __since))	\
			;						\
	} while (0)
#define WAIT_FOR(cond)		__WAIT_FOR(HERE, #cond, cond)

void settle(void);
bool in_case_thread(void);

/* Zeroed memory that lasts until the case is over. */
void *case_alloc(size_t size);
/* Runs once the case's ids and devices are gone, even if it gave up. */
void defer(void (*fn)(void *), void *arg);

enum context { IN_THREAD, IN_HARDIRQ, IN_SOFTIRQ, UNDER_SPINLOCK };

int run_in(enum context context, int (*fn)(void *), void *arg);

#endif
