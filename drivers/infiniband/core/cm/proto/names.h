/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_NAMES_H
#define CM_PROTO_NAMES_H

#include "conn.h"

extern const char *const cm_msg_names[CM_MSG_TYPES];
extern const char *const cm_cause_names[CM_CAUSES];

#endif /* CM_PROTO_NAMES_H */
