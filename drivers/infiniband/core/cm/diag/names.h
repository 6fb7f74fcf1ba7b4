/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_DIAG_NAMES_H
#define CM_DIAG_NAMES_H

#include "proto/conn.h"
#include "times.h"

extern const char *const cm_msg_names[CM_MSG_TYPES];
extern const char *const cm_cause_names[CM_CAUSES];
extern const char *const cm_state_names[CM_STATES];
extern const char *const cm_diag_event_names[CM_DIAG_EVENTS];
extern const char *const cm_part_names[CM_PARTS];

#endif /* CM_DIAG_NAMES_H */
