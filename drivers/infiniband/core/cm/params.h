/* SPDX-License-Identifier: GPL-2.0 */
/* Module parameters. They change at any time: use READ_ONCE(). */
#ifndef CM_PARAMS_H
#define CM_PARAMS_H

#include <linux/types.h>

extern unsigned int cm_max_backlog;
extern unsigned int cm_max_remembered;
extern unsigned int cm_max_idle_ahs;
extern unsigned int cm_gather_us;
extern bool cm_strict_source;

#endif /* CM_PARAMS_H */
