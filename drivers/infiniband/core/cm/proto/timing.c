// SPDX-License-Identifier: GPL-2.0
/* Messages carry times as exponents, from which timewait and the life of a replay follow. */

#include <linux/minmax.h>
#include <linux/time64.h>

#include "timing.h"

#define MAX_EXPONENT		31
/* No packet lives longer than this exponent says, whatever a peer claims: 262 s. */
#define MAX_TIMEWAIT		26

/* The wire gives times as 4.096 us * 2^exponent. CMs take 2^8 for 1 ms. */
u32 cm_timeout_ms(u8 exponent)
{
	return exponent > 8 ? 1U << (min_t(u8, exponent, MAX_EXPONENT) - 8) : 1;
}

/* A round trip is twice the packet lifetime. */
u8 cm_path_timeout(u8 packet_life_time)
{
	return min_t(int, packet_life_time + 1, MAX_EXPONENT);
}

/* Returns the exponent nearest to the sum of a round trip and a device's ACK delay. */
u8 cm_ack_timeout(u8 ack_delay, u8 path_timeout)
{
	int longer = max_t(int, ack_delay, path_timeout);
	int shorter = min_t(int, ack_delay, path_timeout);

	return min_t(int, longer + (longer - shorter <= 1), MAX_EXPONENT);
}

void cm_timewait_start(struct cm_conn *conn, u64 now)
{
	u8 exponent = min_t(u8, conn->ack_timeout, MAX_TIMEWAIT);

	conn->deadline = now + (u64)cm_timeout_ms(exponent) * NSEC_PER_MSEC;
}

/*
 * If we ended with a REJ and it is lost, the requester goes on repeating, so we cover two
 * repeats. Otherwise only a delayed copy can still come.
 */
u32 cm_remember_ms(const struct cm_conn *conn, bool answered)
{
	u32 ms = cm_timeout_ms(conn->ack_timeout);

	if (answered)
		ms = 2 * (cm_timeout_ms(conn->peer_timeout) + 2 * ms);
	return min_t(u32, ms, CM_MAX_REMEMBER_MS);
}
