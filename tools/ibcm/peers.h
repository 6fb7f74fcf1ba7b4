/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PEERS_H
#define PEERS_H

#include "ibcm.h"

__attribute__((weak)) int run_peers(void);
__attribute__((weak)) int run_top(void);
__attribute__((weak)) int run_times(void);
__attribute__((weak)) void parse_grouping(const char *text);
/* Names the peers that lose messages or are silent, if there are any. */
__attribute__((weak)) void remark_on_sick_peers(void);

#endif /* PEERS_H */
