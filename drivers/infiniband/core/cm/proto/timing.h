/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_TIMING_H
#define CM_PROTO_TIMING_H

#include "conn.h"

#define CM_MAX_REMEMBER_MS	30000
#define CM_SIDR_DEFAULT_MS	4096
/* A SIDR_REQ does not say how often its sender repeats it. */
#define CM_SIDR_REMEMBER_MS	10000

u32 cm_timeout_ms(u8 exponent);
u8 cm_path_timeout(u8 packet_life_time);
u8 cm_ack_timeout(u8 ack_delay, u8 path_timeout);

void cm_timewait_start(struct cm_conn *conn, u64 now);
u32 cm_remember_ms(const struct cm_conn *conn, bool answered);

#endif /* CM_PROTO_TIMING_H */
