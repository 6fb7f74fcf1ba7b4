// SPDX-License-Identifier: GPL-2.0
/* When to repeat a request, when to give up, and how long to remember. */

#include <linux/minmax.h>
#include <linux/time64.h>

#include "timing.h"

#define MAX_EXPONENT		31

/* The wire gives times as 4.096 us * 2^exponent. CMs take 2^8 for 1 ms. */
u32 cm_timeout_ms(u8 exponent)
{
	return exponent > 8 ? 1U << (min_t(u8, exponent, MAX_EXPONENT) - 8) : 1;
}

u32 cm_peer_timeout_ms(u8 exponent)
{
	return cm_timeout_ms(min_t(u8, exponent, CM_MAX_PEER_TIMEOUT));
}

/* A round trip is twice the packet lifetime. */
u8 cm_path_timeout(u8 packet_life_time)
{
	return min_t(int, packet_life_time + 1, MAX_EXPONENT);
}

/* The exponent nearest to the sum of a round trip and a device's ACK delay */
u8 cm_ack_timeout(u8 ack_delay, u8 path_timeout)
{
	int longer = max_t(int, ack_delay, path_timeout);
	int shorter = min_t(int, ack_delay, path_timeout);

	return min_t(int, longer + (longer - shorter <= 1), MAX_EXPONENT);
}

static void wait_ms(struct cm_conn *conn, u64 now, u32 ms)
{
	conn->deadline = now + (u64)ms * NSEC_PER_MSEC;
}

void cm_retry_start(struct cm_conn *conn, u64 now)
{
	conn->retries_left = conn->max_retries;
	conn->mra_honoured = false;
	wait_ms(conn, now, conn->interval_ms);
}

void cm_retry_next(struct cm_conn *conn, u64 now)
{
	conn->retries_left--;
	conn->mra_honoured = false;
	wait_ms(conn, now, conn->interval_ms);
}

/* The last copy is known to be in vain. If there can be another, send it. */
void cm_retry_soon(struct cm_conn *conn, u64 now)
{
	if (conn->retries_left)
		wait_ms(conn, now, 1);
}

/*
 * An MRA stretches one wait, so a peer that dies afterwards is found out at
 * the usual pace. Each copy of the request earns one MRA; any further one
 * costs a retry, or a peer could keep us waiting for ever.
 */
void cm_retry_extend(struct cm_conn *conn, u64 now, u8 service_timeout)
{
	if (conn->mra_honoured) {
		if (!conn->retries_left)
			return;
		conn->retries_left--;
	}
	conn->mra_honoured = true;
	wait_ms(conn, now, cm_peer_timeout_ms(service_timeout) +
			   cm_peer_timeout_ms(conn->ack_timeout));
}

void cm_retry_stop(struct cm_conn *conn)
{
	conn->retries_left = 0;
	conn->deadline = 0;
}

void cm_timewait_start(struct cm_conn *conn, u64 now)
{
	wait_ms(conn, now, cm_peer_timeout_ms(conn->ack_timeout));
}

/*
 * If our last word was a REJ and it is lost, the requester goes on repeating:
 * cover two repeats. Otherwise only a delayed copy can still come.
 */
u32 cm_remember_ms(const struct cm_conn *conn, bool answered)
{
	u32 ms = cm_timeout_ms(conn->ack_timeout);

	if (answered)
		ms = 2 * (cm_timeout_ms(conn->peer_timeout) + 2 * ms);
	return min_t(u32, ms, CM_MAX_REMEMBER_MS);
}
