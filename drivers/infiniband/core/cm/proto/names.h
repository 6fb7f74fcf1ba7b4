/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_NAMES_H
#define CM_PROTO_NAMES_H

#include "conn.h"
#include "history.h"

extern const char *const cm_msg_names[CM_MSG_TYPES];
extern const char *const cm_cause_names[CM_CAUSES];
extern const char *const cm_state_names[CM_STATES];
extern const char *const cm_fact_names[CM_FACTS];

#endif /* CM_PROTO_NAMES_H */
