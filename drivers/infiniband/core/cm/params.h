/* SPDX-License-Identifier: GPL-2.0 */
/* The module's parameters may change at any time, so readers use READ_ONCE(). */
#ifndef CM_PARAMS_H
#define CM_PARAMS_H

#include <linux/compiler.h>

#include "proto/settings.h"

extern struct cm_settings cm_settings;
extern unsigned int cm_max_peers;
extern unsigned int cm_max_backlog;
extern unsigned int cm_max_remembered;
extern unsigned int cm_max_idle_ahs;
extern unsigned int cm_max_failures;
extern bool cm_strict_source;
extern bool cm_like_stock;

void cm_params_init(void);

static inline struct cm_settings cm_read_settings(void)
{
	if (READ_ONCE(cm_like_stock))
		return (struct cm_settings)CM_STOCK_SETTINGS;
	/* Each setting stands alone, so any mix of old and new ones will do. */
	return data_race(cm_settings);
}

#endif /* CM_PARAMS_H */
