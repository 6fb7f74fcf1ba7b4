/* SPDX-License-Identifier: GPL-2.0 */
/* These have the names, fields and formats that the stock module shows in tracefs. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM ib_cma

#if !defined(CM_STOCK_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define CM_STOCK_EVENTS_H

#include <linux/tracepoint.h>
#include <rdma/ib_cm.h>

#include "diag/report.h"

/* Tools read these tables from tracefs, so they have numbers where the code has names. */
#define CM_SHOW_STATE(state) __print_symbolic(state, \
	{ 0, "IDLE" }, { 1, "LISTEN" }, { 2, "REQ_SENT" }, { 3, "REQ_RCVD" }, \
	{ 4, "MRA_REQ_SENT" }, { 5, "MRA_REQ_RCVD" }, { 6, "REP_SENT" }, { 7, "REP_RCVD" }, \
	{ 8, "MRA_REP_SENT" }, { 9, "MRA_REP_RCVD" }, { 10, "ESTABLISHED" }, { 11, "DREQ_SENT" }, \
	{ 12, "DREQ_RCVD" }, { 13, "TIMEWAIT" }, { 14, "SIDR_REQ_SENT" }, { 15, "SIDR_REQ_RCVD" })

#define CM_SHOW_LAP_STATE(state) __print_symbolic(state, \
	{ 0, "LAP_UNINIT" }, { 1, "LAP_IDLE" }, { 2, "LAP_SENT" }, { 3, "LAP_RCVD" }, \
	{ 4, "MRA_LAP_SENT" }, { 5, "MRA_LAP_RCVD" })

#define CM_SHOW_EVENT(event) __print_symbolic(event, \
	{ 0, "REQ_ERROR" }, { 1, "REQ_RECEIVED" }, { 2, "REP_ERROR" }, { 3, "REP_RECEIVED" }, \
	{ 4, "RTU_RECEIVED" }, { 5, "USER_ESTABLISHED" }, { 6, "DREQ_ERROR" }, \
	{ 7, "DREQ_RECEIVED" }, { 8, "DREP_RECEIVED" }, { 9, "TIMEWAIT_EXIT" }, \
	{ 10, "MRA_RECEIVED" }, { 11, "REJ_RECEIVED" }, { 12, "LAP_ERROR" }, \
	{ 13, "LAP_RECEIVED" }, { 14, "APR_RECEIVED" }, { 15, "SIDR_REQ_ERROR" }, \
	{ 16, "SIDR_REQ_RECEIVED" }, { 17, "SIDR_REP_RECEIVED" })

#define CM_SHOW_REASON(reason) __print_symbolic(reason, \
	{ 1, "REJ_NO_QP" }, { 2, "REJ_NO_EEC" }, { 3, "REJ_NO_RESOURCES" }, { 4, "REJ_TIMEOUT" }, \
	{ 5, "REJ_UNSUPPORTED" }, { 6, "REJ_INVALID_COMM_ID" }, \
	{ 7, "REJ_INVALID_COMM_INSTANCE" }, { 8, "REJ_INVALID_SERVICE_ID" }, \
	{ 9, "REJ_INVALID_TRANSPORT_TYPE" }, { 10, "REJ_STALE_CONN" }, \
	{ 11, "REJ_RDC_NOT_EXIST" }, { 12, "REJ_INVALID_GID" }, { 13, "REJ_INVALID_LID" }, \
	{ 14, "REJ_INVALID_SL" }, { 15, "REJ_INVALID_TRAFFIC_CLASS" }, \
	{ 16, "REJ_INVALID_HOP_LIMIT" }, { 17, "REJ_INVALID_PACKET_RATE" }, \
	{ 18, "REJ_INVALID_ALT_GID" }, { 19, "REJ_INVALID_ALT_LID" }, \
	{ 20, "REJ_INVALID_ALT_SL" }, { 21, "REJ_INVALID_ALT_TRAFFIC_CLASS" }, \
	{ 22, "REJ_INVALID_ALT_HOP_LIMIT" }, { 23, "REJ_INVALID_ALT_PACKET_RATE" }, \
	{ 24, "REJ_PORT_CM_REDIRECT" }, { 25, "REJ_PORT_REDIRECT" }, { 26, "REJ_INVALID_MTU" }, \
	{ 27, "REJ_INSUFFICIENT_RESP_RESOURCES" }, { 28, "REJ_CONSUMER_DEFINED" }, \
	{ 29, "REJ_INVALID_RNR_RETRY" }, { 30, "REJ_DUPLICATE_LOCAL_COMM_ID" }, \
	{ 31, "REJ_INVALID_CLASS_VERSION" }, { 32, "REJ_INVALID_FLOW_LABEL" }, \
	{ 33, "REJ_INVALID_ALT_FLOW_LABEL" }, { 35, "REJ_VENDOR_OPTION_NOT_SUPPORTED" })

#define CM_SHOW_STATUS(status) __print_symbolic(status, \
	{ 0, "SUCCESS" }, { 1, "LOC_LEN_ERR" }, { 2, "LOC_QP_OP_ERR" }, { 3, "LOC_EEC_OP_ERR" }, \
	{ 4, "LOC_PROT_ERR" }, { 5, "WR_FLUSH_ERR" }, { 6, "MW_BIND_ERR" }, \
	{ 7, "BAD_RESP_ERR" }, { 8, "LOC_ACCESS_ERR" }, { 9, "REM_INV_REQ_ERR" }, \
	{ 10, "REM_ACCESS_ERR" }, { 11, "REM_OP_ERR" }, { 12, "RETRY_EXC_ERR" }, \
	{ 13, "RNR_RETRY_EXC_ERR" }, { 14, "LOC_RDD_VIOL_ERR" }, { 15, "REM_INV_RD_REQ_ERR" }, \
	{ 16, "REM_ABORT_ERR" }, { 17, "INV_EECN_ERR" }, { 18, "INV_EEC_STATE_ERR" }, \
	{ 19, "FATAL_ERR" }, { 20, "RESP_TIMEOUT_ERR" }, { 21, "GENERAL_ERR" })

DECLARE_EVENT_CLASS(icm_of_id,
	TP_PROTO(const struct ib_cm_id *id),
	TP_ARGS(id),
	TP_STRUCT__entry(__field(const void *, cm_id)
			 __field(unsigned int, local_id)
			 __field(unsigned int, remote_id)
			 __field(unsigned long, state)
			 __field(unsigned long, lap_state)),
	TP_fast_assign(__entry->cm_id = id->device ? id : NULL;
		       __entry->local_id = be32_to_cpu(id->local_id);
		       __entry->remote_id = be32_to_cpu(id->remote_id);
		       __entry->state = id->state;
		       __entry->lap_state = id->lap_state;),
	TP_printk("local_id=%u remote_id=%u state=%s lap_state=%s", __entry->local_id,
		  __entry->remote_id, CM_SHOW_STATE(__entry->state),
		  CM_SHOW_LAP_STATE(__entry->lap_state))
);

/* "Local" is the sender of the message. */
DECLARE_EVENT_CLASS(icm_of_message,
	TP_PROTO(const struct cm_msg *msg),
	TP_ARGS(msg),
	TP_STRUCT__entry(__field(unsigned int, local_id)
			 __field(unsigned int, remote_id)),
	TP_fast_assign(__entry->local_id = msg->local_id;
		       __entry->remote_id = msg->remote_id;),
	TP_printk("local_id=%u remote_id=%u", __entry->local_id, __entry->remote_id)
);

DECLARE_EVENT_CLASS(icm_of_rep,
	TP_PROTO(const struct cm_msg *msg),
	TP_ARGS(msg),
	TP_STRUCT__entry(__field(u32, remote_id)),
	TP_fast_assign(__entry->remote_id = msg->remote_id;),
	TP_printk("remote_id=%u", __entry->remote_id)
);

#define CM_STOCK_EVENT(class, name, type) \
	DEFINE_EVENT_FN(class, name, TP_PROTO(const struct type *arg), TP_ARGS(arg), \
			cm_trace_start, cm_trace_stop)

CM_STOCK_EVENT(icm_of_id, icm_dreq_skipped, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_dreq_unknown_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_establish_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_mra_unknown_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_no_listener_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_qp_init_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_qp_rtr_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_qp_rts_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_rej_unknown_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_cm_rtu_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_drep, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_drep_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_dreq, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_dup_rep, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_dup_req, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_mra, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_rep, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_req, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_rtu, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_sidr_rep, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_sidr_req, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_send_unknown_rej_err, ib_cm_id);
/* The second is the name of the first in newer kernels. */
CM_STOCK_EVENT(icm_of_id, icm_send_mra_unknown_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_id, icm_prepare_mra_unknown_err, ib_cm_id);
CM_STOCK_EVENT(icm_of_message, icm_issue_drep, cm_msg);
CM_STOCK_EVENT(icm_of_message, icm_issue_rej, cm_msg);
CM_STOCK_EVENT(icm_of_message, icm_no_priv_err, cm_msg);
CM_STOCK_EVENT(icm_of_message, icm_staleconn_err, cm_msg);
CM_STOCK_EVENT(icm_of_rep, icm_insert_failed_err, cm_msg);
CM_STOCK_EVENT(icm_of_rep, icm_remote_no_priv_err, cm_msg);

TRACE_EVENT_FN(icm_send_rej,
	TP_PROTO(const struct ib_cm_id *id, u16 reason),
	TP_ARGS(id, reason),
	TP_STRUCT__entry(__field(const void *, cm_id)
			 __field(u32, local_id)
			 __field(u32, remote_id)
			 __field(unsigned long, state)
			 __field(unsigned long, reason)),
	TP_fast_assign(__entry->cm_id = id;
		       __entry->local_id = be32_to_cpu(id->local_id);
		       __entry->remote_id = be32_to_cpu(id->remote_id);
		       __entry->state = id->state;
		       __entry->reason = reason;),
	TP_printk("local_id=%u remote_id=%u state=%s reason=%s", __entry->local_id,
		  __entry->remote_id, CM_SHOW_STATE(__entry->state),
		  CM_SHOW_REASON(__entry->reason)),
	cm_trace_start, cm_trace_stop
);

TRACE_EVENT_FN(icm_send_rep_err,
	TP_PROTO(const struct ib_cm_id *id),
	TP_ARGS(id),
	TP_STRUCT__entry(__field(unsigned int, local_id)
			 __field(unsigned long, state)),
	TP_fast_assign(__entry->local_id = be32_to_cpu(id->local_id);
		       __entry->state = id->state;),
	TP_printk("local_id=%u state=%s", __entry->local_id, CM_SHOW_STATE(__entry->state)),
	cm_trace_start, cm_trace_stop
);

TRACE_EVENT_FN(icm_rep_unknown_err,
	TP_PROTO(const struct cm_msg *msg, enum ib_cm_state state),
	TP_ARGS(msg, state),
	TP_STRUCT__entry(__field(unsigned int, local_id)
			 __field(unsigned int, remote_id)
			 __field(unsigned long, state)),
	TP_fast_assign(__entry->local_id = msg->local_id;
		       __entry->remote_id = msg->remote_id;
		       __entry->state = state;),
	TP_printk("local_id=%u remote_id=%u state=%s", __entry->local_id, __entry->remote_id,
		  CM_SHOW_STATE(__entry->state)),
	cm_trace_start, cm_trace_stop
);

TRACE_EVENT_FN(icm_mad_send_err,
	TP_PROTO(enum ib_cm_state state, enum ib_wc_status status),
	TP_ARGS(state, status),
	TP_STRUCT__entry(__field(unsigned long, state)
			 __field(unsigned long, wc_status)),
	TP_fast_assign(__entry->state = state;
		       __entry->wc_status = status;),
	TP_printk("state=%s completion status=%s", CM_SHOW_STATE(__entry->state),
		  CM_SHOW_STATUS(__entry->wc_status)),
	cm_trace_start, cm_trace_stop
);

/* No event goes unhandled here, but a script must be able to enable this one. */
TRACE_EVENT(icm_handler_err,
	TP_PROTO(enum ib_cm_event_type event),
	TP_ARGS(event),
	TP_STRUCT__entry(__field(unsigned long, event)),
	TP_fast_assign(__entry->event = event;),
	TP_printk("unhandled event=%s", CM_SHOW_EVENT(__entry->event))
);

#endif /* CM_STOCK_EVENTS_H */

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH conn
#define TRACE_INCLUDE_FILE stock_events
#include <trace/define_trace.h>
