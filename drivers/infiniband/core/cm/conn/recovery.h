/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_CONN_RECOVERY_H
#define CM_CONN_RECOVERY_H

#include <linux/hrtimer.h>

#include "id.h"

void cm_recovery_relist(struct cm_id *id, struct cm_peer *peer);
void cm_recovery_schedule(struct cm_peer *peer, u64 now);
enum hrtimer_restart cm_recovery_timer(struct hrtimer *timer);
void cm_recovery_work(struct work_struct *work);

#endif /* CM_CONN_RECOVERY_H */
