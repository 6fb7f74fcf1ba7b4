/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTEST_H
#define SELFTEST_H

int run_selftest(void);
int serve_selftest(void);
int run_report(void);

#endif /* SELFTEST_H */
