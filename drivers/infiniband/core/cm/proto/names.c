// SPDX-License-Identifier: GPL-2.0
/* The names that sysfs gives to messages and causes. They are ABI. */

#include "names.h"

const char *const cm_msg_names[CM_MSG_TYPES] = {
	[CM_MSG_REQ]		= "req",
	[CM_MSG_MRA]		= "mra",
	[CM_MSG_REJ]		= "rej",
	[CM_MSG_REP]		= "rep",
	[CM_MSG_RTU]		= "rtu",
	[CM_MSG_DREQ]		= "dreq",
	[CM_MSG_DREP]		= "drep",
	[CM_MSG_SIDR_REQ]	= "sidr_req",
	[CM_MSG_SIDR_REP]	= "sidr_rep",
	[CM_MSG_LAP]		= "lap",
	[CM_MSG_APR]		= "apr",
};

const char *const cm_cause_names[CM_CAUSES] = {
	[CM_CAUSE_NONE]			= "none",
	[CM_CAUSE_DUPLICATE]		= "duplicate",
	[CM_CAUSE_MALFORMED]		= "malformed",
	[CM_CAUSE_FOREIGN_SOURCE]	= "foreign_source",
	[CM_CAUSE_NO_CONNECTION]	= "no_connection",
	[CM_CAUSE_WRONG_STATE]		= "wrong_state",
	[CM_CAUSE_WRONG_QPN]		= "wrong_qpn",
	[CM_CAUSE_OLD_TRANSACTION]	= "old_transaction",
	[CM_CAUSE_UNSUPPORTED]		= "unsupported",
	[CM_CAUSE_NO_ROUTE]		= "no_route",
	[CM_CAUSE_STALE]		= "stale",
	[CM_CAUSE_NO_LISTENER]		= "no_listener",
	[CM_CAUSE_BAD_GID]		= "bad_gid",
	[CM_CAUSE_BAD_PKEY]		= "bad_pkey",
	[CM_CAUSE_BAD_ALT_PATH]		= "bad_alt_path",
	[CM_CAUSE_BACKLOG_FULL]		= "backlog_full",
	[CM_CAUSE_NO_MEMORY]		= "no_memory",
	[CM_CAUSE_CROSSED]		= "crossed",
	[CM_CAUSE_PEER_NOT_READY]	= "peer_not_ready",
};
