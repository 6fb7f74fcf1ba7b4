/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTEST_H
#define SELFTEST_H

__attribute__((weak)) int run_selftest(void);
__attribute__((weak)) int run_report(void);

#endif /* SELFTEST_H */
