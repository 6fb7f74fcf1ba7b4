/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CM_PROTO_RETRY_H
#define CM_PROTO_RETRY_H

#include "table.h"

enum cm_input_type cm_retry_due(const struct cm_conn *conn, const struct cm_input *in);
bool cm_retry_came_too_soon(const struct cm_conn *conn);
bool cm_retry_may_await_drep(const struct cm_conn *conn, const struct cm_input *in);
void cm_retry_answered(struct cm_conn *conn, const struct cm_input *in);
void cm_retry_soon(struct cm_conn *conn, const struct cm_input *in);
void cm_retry_stop(struct cm_conn *conn, const struct cm_input *in);

/* These are actions, or have their form. */
cm_action cm_retry_start, cm_retry_release, cm_retry_wait, cm_retry_sent_late;
cm_action cm_retry_repeat, cm_retry_early, cm_retry_extra, cm_retry_extend;
cm_action cm_retry_await_interval, cm_retry_await_drep;
cm_action cm_retry_recover, cm_retry_query_refused, cm_retry_fence_answered;

#endif /* CM_PROTO_RETRY_H */
